"""Every route of the API, in the order of the reference."""

from feedloom.api.routes import groups, home, lists, notifications, posts, reactions, relations, site, tags, users

API_ROUTES = [
    route
    for module in (home, posts, reactions, users, relations, tags, groups, lists, notifications, site)
    for route in module.ROUTES
]

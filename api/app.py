"""The ASGI application."""

from litestar import Litestar
from litestar.di import Provide
from litestar.openapi import OpenAPIConfig
from litestar.types import ASGIApp

from feedloom import __version__
from feedloom.api import home_routes, post_routes, site_routes, user_routes
from feedloom.api.inputs import route_on_raw_path
from feedloom.api.openapi import openapi_json
from feedloom.api.problems import problem_response
from feedloom.api.services import Services
from feedloom.schemas.fields import REQUEST_BYTES


def build_app(services: Services) -> ASGIApp:
    app = Litestar(
        [*home_routes.ROUTES, *post_routes.ROUTES, *user_routes.ROUTES, *site_routes.ROUTES, openapi_json],
        dependencies={"site": Provide(lambda: services, sync_to_thread=False)},
        exception_handlers={Exception: problem_response},
        request_max_body_size=REQUEST_BYTES,
        logging_config=None,
        openapi_config=OpenAPIConfig(
            "Feedloom", __version__, render_plugins=[], operation_id_creator=lambda handler, *_: handler.handler_name
        ),
    )
    return route_on_raw_path(app)

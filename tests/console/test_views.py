"""Every view of the console, full of hostile text, in light on a wide screen and in dark on a phone."""

import os
from urllib.parse import urlencode

import pytest
from playwright.async_api import expect

from tests.support.browser import HOSTILE
from tests.support.events import unique
from tests.support.node import node_modules
from tests.support.sites import path

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

SCREENS = {"light": {"width": 1280, "height": 900}, "dark": {"width": 360, "height": 740}}


@pytest.fixture(scope="module")
async def views(site):
    """The address of each, and a text that shows once it has loaded."""
    me, friend, waiting, pest, name = (unique(HOSTILE) for _ in range(5))
    for user in (me, friend, waiting, pest):
        await site.do("PATCH", path(user), name=HOSTILE, avatar_url="http://127.0.0.2:1/pixel", extra={"bio": HOSTILE})
    await site.do("PATCH", path(name).replace("users", "groups", 1), name=HOSTILE, access="open")
    for user, *chosen in [
        (me, "following", friend), (friend, "following", me), (me, "tags", HOSTILE), (me, "groups", name),
        (me, "lists", name, "members", friend), (me, "mutes", pest), (me, "blocks", pest),
    ]:  # fmt: skip
        await site.do("PUT", path(user, *chosen))
    post = await site.create(friend, text=HOSTILE, tags=[HOSTILE], kind="photo")
    own = await site.create(me, text=HOSTILE, group=name, quote_of=post)
    gone = await site.create(waiting, reply_to=post)
    await site.create(friend, text=HOSTILE, reply_to=gone, mentions=[me])
    await site.do("DELETE", path(waiting, "posts", gone))
    for user, *act in [
        (me, "likes", post), (me, "reactions", post, "bookmark"), (me, "reactions", post, "love"),
        (me, "reposts", post), (friend, "likes", own), (waiting, "likes", own),
    ]:  # fmt: skip
        await site.do("PUT", path(user, *act))
    await site.do("PATCH", path(me), private=True, muted_words=[HOSTILE + "!"])
    await site.do("PUT", path(waiting, "following", me))
    await site.do("POST", path(me, "notifications"), key="own", extra={"text": HOSTILE})
    await site.settle()
    places = [
        {}, {"order": "ranked"}, {"tag": HOSTILE}, {"profile": me, "show": "likes"},
        *({"view": view} for view in ("notifications", "requests", "bookmarks", "tags", "groups", "lists", "settings")),
        *({"view": "settings", "show": show} for show in ("mutes", "blocks")),
        *({"post": post, "show": show} for show in ("", "reposts", "reaction:like")),
        *({"profile": friend, "show": show} for show in ("", "following", "followers")),
        *({"group": name, "show": show} for show in ("", "members")),
        *({"list": name, "show": show} for show in ("", "members")),
    ]  # fmt: skip
    others = [({"view": "site"}, "Dead letters"), ({"group": name, "show": "setup"}, "Access"), ({"user": ""}, "Lag")]
    return [({"user": me} | place, text) for place, text in [*((each, "<img src=x") for each in places), *others]]


@pytest.mark.parametrize("scheme", SCREENS)
async def test_each_view_is_accessible_and_keeps_text_inert(api, tab, views, scheme):
    page = await tab()
    await page.emulate_media(color_scheme=scheme)
    await page.set_viewport_size(SCREENS[scheme])
    await page.evaluate((node_modules() / "axe-core/axe.min.js").read_text())
    for number, (place, text) in enumerate(views):
        await page.goto(f"{api.url}/#{urlencode(place)}")
        await page.evaluate("new Promise(requestAnimationFrame)")
        await expect(page.get_by_text("Loading…")).to_have_count(0)
        await expect(page.locator("main > :not(.heading)").filter(has_text=text).first).to_be_visible()
        await expect(page.locator("main .error, main img, main script, aside img")).to_have_count(0)
        assert await page.title() != "broken"
        assert await page.evaluate("document.documentElement.scrollWidth") == SCREENS[scheme]["width"], place
        assert await serious_faults(page) == [], place
        if folder := os.environ.get("SCREENSHOTS"):
            await page.screenshot(path=f"{folder}/{scheme}-{number:02}.png")

    await page.goto(f"{api.url}/#{urlencode(views[0][0])}")
    for name in ("Reply", "React", "More", "Key"):
        await page.get_by_role("button", name=name).first.click()
        assert await serious_faults(page) == [], name


async def serious_faults(page):
    found = (await page.evaluate("axe.run({resultTypes: ['violations']})"))["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    return [(each["id"], node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]]


async def test_the_reference_shows_every_route_with_its_errors_and_tries_one(api, tab):
    page, document = await tab(f"{api.url}/docs"), await api.json("/openapi.json")
    await expect(page.locator(".opblock")).to_have_count(sum(map(len, document["paths"].values())))
    await (route := page.locator("#operations-Posts-create_post")).get_by_text("Create a post").click()
    await expect(route).to_contain_text(f"curl -X POST {api.url}/v1/users/observatory/posts")
    await expect(route).to_contain_text("belongs to a deleted post")
    await route.get_by_role("button", name="Try it out").click()
    await route.get_by_role("button", name="Execute").click()
    await expect(route.locator(".live-responses-table")).to_contain_text("201")

"""The console, used as an operator would."""

import json

import pytest
from playwright.async_api import expect

from tests.support.credentials import KEY, LOCKED, token
from tests.support.events import created, unique
from tests.support.sites import path, served
from tests.support.waiting import eventually

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]


def button(within, name):
    return within.get_by_role("button", name=name).first


def card(page, post):
    return page.locator(f"article[data-id='{post}']")


async def enter(field, text, key="Enter"):
    await field.fill(text)
    await field.press(key)


async def choose(post_card, name):
    await button(post_card, "More").click()
    await button(post_card.locator(".menu"), name).click()


async def shows(page, ids):
    def listed():
        return page.get_by_role("article").evaluate_all("cards => cards.map(card => card.dataset.id)")

    await eventually(listed, lambda found: found == ids, seconds=30)


async def test_following_posting_and_explaining(api, tab, ann, bob):
    older = await api.create(bob, text="older")
    writer, reader = await tab(user=bob), await tab()
    await enter(reader.get_by_label("View as user"), ann)
    await expect(reader.get_by_text("Nothing here yet")).to_be_visible()
    await enter(reader.get_by_label("Find a user"), bob)
    await button(reader, "Follow").click()
    await expect(reader.get_by_text("1 follower")).to_be_visible()
    await reader.get_by_role("link", name="Home").click()
    await shows(reader, [older])

    await enter(writer.get_by_label("New post"), "hello #owls", "Control+Enter")
    await button(reader, "1 new post").click()
    newest = reader.get_by_role("article").first
    for text in ("hello #owls", "recency"):
        await expect(newest).to_contain_text(text)
    await expect(newest.get_by_text("pushed").or_(newest.get_by_text("pulled"))).to_be_visible()
    await expect(reader.locator("aside polyline")).to_have_count(2)

    await api.do("DELETE", path(ann, "following", bob))  # as in another tab, which no stream tells
    await reader.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await shows(reader, [])
    await enter(reader.get_by_label("Post id"), older)
    await expect(reader.locator("aside")).to_contain_text("not_following")


async def test_an_edit_and_a_deletion_reach_other_tabs_reposts_and_quotes(api, tab, ann, bob, cy):
    stranger, post = unique("di"), await api.create(ann, text="first", tags=["kept"])
    await api.create(bob, text="look", quote_of=post)
    await api.create(bob, repost_of=post)
    await api.follow(cy, bob)
    own, *others = [
        await tab(user=ann),
        await tab(user=ann, post=post),
        await tab(user=cy),
        await tab(user=stranger, profile=bob),
    ]
    await choose(card(own, post), "Edit")
    await enter(own.get_by_label("Your post"), "rewritten", "Control+Enter")
    await expect(button(own, "More")).to_be_focused()
    for page, count in zip((own, *others), (1, 1, 2, 2), strict=True):
        await expect(page.locator(".text", has_text="rewritten")).to_have_count(count)
    assert (await api.view(post))["tags"] == ["kept"]
    await choose(card(own, post), "Delete")
    await button(own, "Delete it").click()
    for page in (own, *others):
        await expect(page.get_by_text("rewritten")).to_have_count(0)
    await expect(others[1].get_by_role("article")).to_contain_text("This post is not available")


async def test_reacting_and_replying_by_keyboard(api, tab, ann, bob):
    await api.follow(ann, bob)
    page = await tab(user=ann, post=(post := await api.create(bob, text="hello")))
    await expect(page.get_by_role("heading", name="Thread")).to_be_focused()
    await button(page, "Reply").press("Enter")
    await page.keyboard.type("hi")
    await page.keyboard.press("Control+Enter")
    await expect(page.get_by_label("Replies").get_by_role("article")).to_contain_text("hi")
    for name in ("Reply 1", "Repost 1", "Like 1", "React"):
        await expect(button(page, name)).to_be_focused()
        await page.keyboard.press("Tab")
        await page.keyboard.press("Enter")
    await button(page, "wow").press("Enter")
    await eventually(lambda: api.view(post, ann), lambda view: view["own_reactions"] == ["bookmark", "like", "wow"])
    await page.get_by_role("link", name="Bookmarks").press("Enter")
    await button(card(page, post), "Bookmark").press("Enter")
    await shows(page, [])

    for verb, listing, undo in (("Mute", "Muted", "Unmute"), ("Block", "Blocked", "Unblock")):
        await page.get_by_role("link", name="Home").click()
        await choose(page.get_by_role("article").filter(has_text="hello"), verb)
        await expect(page.get_by_text("hello")).to_have_count(0)
        await page.get_by_role("link", name="Settings").click()
        await page.get_by_role("link", name=listing).click()
        await button(page, undo).click()


@pytest.mark.parametrize(
    ("visibility", "audience"),
    [("followers", "will see it only if they follow you"), ("private", "Only you will see this reply")],
)
async def test_a_reply_starts_with_its_parents_visibility(api, tab, ann, bob, visibility, audience):
    await api.follow(ann, bob)
    post = await api.create(ann if visibility == "private" else bob, text="hello", visibility=visibility)
    parent = card(await tab(user=ann), post)
    await button(parent, "Reply").click()
    await expect(parent).to_contain_text(audience)
    await enter(parent.get_by_label("Your reply"), "hi", "Control+Enter")
    page = await eventually(lambda: api.json(f"/v1/posts/{post}/replies", viewer=ann), lambda page: page["items"])
    assert [reply["visibility"] for reply in page["items"]] == [visibility]


async def test_after_scrolling_live_posts_wait_and_then_stand_in_order(site, tab, ann):
    posts = [created(ann, text="line\n" * 3) for _ in range(47)]
    late = [posts.pop(), posts.pop(30), posts.pop(0)]
    await site.publish(*posts)
    await site.settle()
    page = await tab(user=ann)
    for count in (20, 40, 44):
        await expect(page.get_by_role("article")).to_have_count(count)
        await page.evaluate("scrollTo(0, document.body.scrollHeight)")
    await expect(page.get_by_text("recency")).to_have_count(44)
    await (reading := card(page, posts[10].id)).scroll_into_view_if_needed()
    place = await reading.bounding_box()
    await site.publish(*late)
    await expect(button(page, "2 new posts")).to_be_in_viewport()
    assert await reading.bounding_box() == place
    await reading.get_by_role("link", name=ann).click()
    await expect(page.get_by_label("Profile", exact=True)).to_be_visible()
    await page.go_back()
    await expect(page.get_by_text("recency")).to_have_count(45)
    await expect(reading).to_be_in_viewport()
    await button(page, "2 new posts").click()
    await shows(page, await site.home(ann))


async def test_requests_notifications_and_settings(api, tab, ann, bob, cy):
    own, other = await tab(user=ann, view="settings"), await tab(user=bob, view="notifications")
    await own.get_by_label("Private account").check()
    await enter(own.get_by_label("Name"), "Ann")
    await expect(own.get_by_text("Saved")).to_be_visible()
    await button(await tab(user=bob, profile=ann), "Ask to follow").click()
    await own.get_by_role("link", name="Requests 1").click()
    await api.follow(cy, ann)
    await expect(own.get_by_role("listitem")).to_have_count(2)
    assert bob in await own.get_by_role("listitem").first.inner_text()
    await button(own, "Approve").dblclick()
    await expect(other.get_by_role("listitem")).to_contain_text("Ann accepted your request")
    await expect(other.get_by_role("link", name="Notifications 1")).to_be_visible()
    await button(other, "Mark all as seen").click()
    await expect(other.get_by_role("link", name="Notifications", exact=True)).to_be_visible()
    await eventually(lambda: api.json(path(bob, "notifications", "unread")), lambda count: count["unread"] == 0)

    assert await api.all_ids(path(ann, "follow-requests")) == [cy]
    await own.get_by_role("link", name="Settings").click()
    async with own.expect_download() as export:
        await button(own, "Export my data").click()
    assert "Ann" in [
        json.loads(line).get("name") for line in (await (await export.value).path()).read_text().splitlines()
    ]


async def test_tags_groups_and_lists(api, tab, ann, bob):
    name, page = unique("Straße"), await tab(user=ann)
    tagged = await api.create(bob, tags=[name])
    for section, field in (("Tags", "tag"), ("Lists", "list"), ("Groups", "group")):
        await page.get_by_role("link", name=section).click()
        await enter(page.get_by_label(f"Name of a {field}"), name)
        if field == "tag":
            await button(page, "Follow").click()
            await eventually(lambda: api.home(ann))
            await page.reload()
            await expect(button(page, "Unfollow")).to_be_visible()
        elif field == "list":
            await enter(page.get_by_label("User to add"), bob)
        await shows(page, [] if field == "group" else [tagged])
    await button(page, "Join").click()
    await enter(page.get_by_label("New post in this group"), "inside", "Control+Enter")
    [inside] = await eventually(lambda: api.all_ids(f"/v1/groups/{name}/posts", viewer=ann))
    await page.get_by_role("link", name="Setup").click()
    await page.get_by_label("Access").select_option("open")
    await button(page, "Save").click()
    await expect(page.get_by_label("Group")).to_contain_text("Anyone can read its posts · 1 member")
    await page.get_by_role("link", name="Home").click()
    await shows(page, [inside, tagged])


async def test_a_key_outlasts_a_reload_and_a_refusal_or_an_outage_loses_no_text(site, tab, ann):
    await site.create(ann, text="mine")
    async with served(site.site, **LOCKED) as locked:
        page = await tab(locked.url)
        await enter(page.get_by_role("textbox", name="Key or token"), token(ann, scope="read"))
        await page.reload()
        await expect(page.get_by_role("article")).to_contain_text("mine")
        await expect(page.locator("aside")).to_contain_text("needs a server or monitoring key")
        await enter(page.get_by_label("New post"), "refused", "Control+Enter")
        await expect(page.get_by_role("alert")).to_contain_text("write scope")
        for section in ("Tags", "Home"):
            await page.get_by_role("link", name=section).click()
            await expect(page.get_by_role("heading", name=section)).to_be_visible()
        await expect(page.get_by_label("New post")).to_have_value("refused")
        await expect(page.get_by_role("article")).to_have_count(1)

        await button(page, "Key").click()
        await page.get_by_label("Also keep it").check()
        await enter(page.get_by_role("textbox", name="Key or token"), KEY)
        page = await tab(locked.url, user=ann)
        await expect(page.get_by_text("recency")).to_be_visible()
        await expect(page.get_by_text("live", exact=True)).to_be_visible()
    await expect(page.get_by_text("reconnecting")).to_be_visible()
    await page.get_by_role("link", name="Ranked").click()
    await expect(button(page, "Try again")).to_be_visible()

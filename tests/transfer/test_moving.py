"""A site moves through all three modes."""

from tests.support.commands import command
from tests.support.freezing import answers_of, story
from tests.support.sites import new_site


async def test_every_id_and_answer_stays_the_same(servers, postgres_servers, tmp_path_factory):
    exported, answers = None, []
    for place in (None, postgres_servers, servers, postgres_servers, None):
        async with new_site(tmp_path_factory, place) as api:
            if exported:
                await command(api.site.settings, "import", "events", "-", stdin=exported)
            else:
                await api.publish(*story())
            await api.settle()
            answers.append(await answers_of(api))
            exported = (await command(api.site.settings, "export")).stdout.encode()
    assert answers[1:] == answers[:1] * 4
    assert answers[0]["/v1/users/ann/home"]["items"]

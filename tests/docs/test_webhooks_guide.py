from tests.support.commands import quiet_port
from tests.support.guides import guide
from tests.support.waiting import eventually


async def test_the_receiver_gets_a_webhook_with_a_good_signature(tmp_path):
    with guide("webhooks.md", tmp_path, {}, {"8000": quiet_port(), "9000": quiet_port()}) as page:
        (tmp_path / "receiver.py").write_text(page.blocks("python")[0])
        await page.run()
        await eventually((tmp_path / "webhooks.md.log").read_text, lambda log: "Tell ada of a follow by ben" in log, 30)

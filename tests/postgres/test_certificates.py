"""A PostgreSQL that knows its clients by their certificates."""

import shutil

import pytest
from msgspec.structs import replace

from feedloom.deploy.stack.local_stack import Stack
from feedloom.schemas.settings import Settings
from tests.support.commands import command
from tests.support.guarded import certificate
from tests.support.missing import start
from tests.support.waiting import eventually

pytestmark = [pytest.mark.servers, pytest.mark.xdist_group("postgres")]


async def test_a_certificate_logs_in_and_a_missing_one_is_named(tmp_path):
    (authority, identity), (client, _) = certificate(tmp_path, "server"), certificate(tmp_path, "feedloom")
    stack = Stack(tmp_path, postgres=True)
    try:
        plain = Settings.from_env(start(stack).environment())
        data = (server := stack.instances["postgres"]).folder / "data"
        server.stop()
        for source, name in ((identity, "server.crt"), (identity, "server.key"), (client, "clients.crt")):
            shutil.chown(shutil.copy(source, data / name), data.stat().st_uid)
            (data / name).chmod(0o600)
        (data / "postgresql.auto.conf").write_text("ssl = on\nssl_ca_file = 'clients.crt'\n")
        (data / "pg_hba.conf").write_text("hostssl all all 127.0.0.1/32 cert\n")
        server.launch(set())
        await eventually(server.log_path.read_text, lambda said: "ready to accept" in said)

        url = f"{plain.postgres}?sslmode=verify-full&sslrootcert={authority}"
        refused = await command(replace(plain, postgres=url), "migrate", status=1)
        assert "requires a valid client certificate" in refused.stderr
        await command(
            replace(plain, postgres=f"{url}&sslcert={client}&sslkey={client.replace('.crt', '.key')}"), "migrate"
        )
    finally:
        stack.down(wipe=True)

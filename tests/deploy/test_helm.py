"""The Helm chart: its manifests before a real API server, and its containers' commands on real servers."""

import asyncio
import json
import re
import subprocess
from contextlib import ExitStack, suppress

import httpx
import pytest
import yaml
from msgspec.structs import replace

from feedloom.site import connect
from tests.support.commands import quiet_port, run, running
from tests.support.credentials import KEY, bearing
from tests.support.events import unique
from tests.support.guides import DOCS
from tests.support.kubernetes import api_server, objections_to, tool
from tests.support.sites import Api
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

CHART = DOCS.parent / "deploy/helm"
LEAST = {"image": {"repository": "feedloom"}, "secret": "feedloom"}
IN_THE_MANUAL = yaml.safe_load(re.search("```yaml\n(.*?)```", (DOCS / "containers.md").read_text(), re.DOTALL)[1])
MOST = IN_THE_MANUAL | {
    "image": {"repository": "feedloom", "tag": "1.0", "pullSecrets": ["pull"]},
    "filesSecret": "certificates",
    "api": {"autoscaling": {"enabled": True}},
    "worker": {"autoscaling": {"enabled": True, "lagPerWorker": 1_000_000}},
    "podAnnotations": {"team": "feeds"},
    "nodeSelector": {"pool": "general"},
    "tolerations": [{"key": "spot", "operator": "Exists"}],
}


def helm(*words, values):
    return subprocess.run(
        [tool("helm"), *words, CHART, "-f", "-"], input=json.dumps(values), capture_output=True, text=True
    )


def rendered(values):
    done = helm("template", "feedloom", values=values)
    assert done.returncode == 0, done.stderr
    return list(filter(None, yaml.safe_load_all(done.stdout)))


def containers(values):
    pods = [each["spec"]["template"]["spec"] for each in rendered(values) if "template" in each["spec"]]
    return {container["name"]: container for pod in pods for container in pod["containers"]}


def environment_of(container):
    return {each["name"]: each["value"].replace("$$", "$") for each in container["env"]}


async def test_helm_and_kubernetes_find_no_fault(tmp_path):
    async with api_server(tmp_path) as api:
        for values, count in ((LEAST, 6), (IN_THE_MANUAL, 7), (MOST, 8)):
            assert (done := helm("lint", "--strict", values=values)).returncode == 0, done.stdout
            assert [await objections_to(api, each) for each in rendered(values)] == [[]] * count
        [job] = [each for each in rendered(LEAST) if each["kind"] == "Job"]
        del job["spec"]["template"]["spec"]["securityContext"]
        assert "runAsNonRoot" in str(await objections_to(api, job))
        assert "unknown field" in str(await objections_to(api, job | {"sepc": {}}))


@pytest.mark.parametrize(("values", "named"), [({}, "repository"), (LEAST | {"api": {"replica": 3}}, "replica")])
def test_a_missing_or_misspelt_value_is_named(values, named):
    assert named in helm("template", "feedloom", values=values).stderr


def test_settings_arrive_as_they_were_written():
    [_, number, text] = containers(LEAST | {"settings": {"A": 1_000_000, "B": "$(HOME) #: 'x'"}})["api"]["env"]
    assert (number["value"], text["value"]) == ("1000000", "$$(HOME) #: 'x'")


def test_with_no_server_named_nothing_is_stored_in_a_pod():
    migrate = containers(LEAST)["migrate"]
    done = run(*migrate["args"], env=environment_of(migrate))
    assert (done.returncode, "set-FEEDLOOM_POSTGRES" in done.stderr) == (1, True)


@pytest.mark.parametrize("servers_of_mode", ["postgres", "cluster"], indirect=True)
async def test_each_containers_command_and_probes_work(servers_of_mode, tmp_path, ann, bob):
    settings = replace(servers_of_mode, namespace=unique("helm"))
    secret = {"FEEDLOOM_API_KEYS": KEY, "FEEDLOOM_POSTGRES": settings.postgres, "FEEDLOOM_REDIS": settings.redis}
    plain = {
        f"FEEDLOOM_{name.upper()}": getattr(settings, name)
        for name in ("kafka", "cassandra", "namespace", "partitions")
    }
    parts = containers(LEAST | {"settings": plain, "api": {"port": quiet_port()}, "worker": {"port": quiet_port()}})
    migrate = parts.pop("migrate")
    done = await asyncio.to_thread(run, *migrate["args"], env=secret | environment_of(migrate))
    assert done.returncode == 0, done.stderr
    urls = {name: f"http://127.0.0.1:{each['ports'][0]['containerPort']}" for name, each in parts.items()}
    with ExitStack() as started:
        processes = [
            started.enter_context(running(*each["args"], env=secret | environment_of(each), log_path=tmp_path / name))
            for name, each in parts.items()
        ]
        async with Api(base_url=urls["api"], headers=bearing(KEY), timeout=30) as api, Api() as kubelet:
            for name, each in parts.items():
                for probe in (each[kind]["httpGet"] for kind in ("startupProbe", "livenessProbe", "readinessProbe")):
                    assert probe["port"] == each["ports"][0]["name"]
                    await eventually(lambda url=urls[name] + probe["path"]: passes(kubelet, url))
            await api.follow(ann, bob)
            post = await api.create(bob)
            await api.settle()
            await eventually(lambda: api.home(ann), [post].__eq__)
            assert "\nfeedloom_lag_events " in (await api.get("/metrics")).text
    assert [process.returncode for process in processes] == [0, 0]
    async with connect(settings) as (store, log):
        await log.drop()
        await store.drop()


async def passes(kubelet, url):
    with suppress(httpx.TransportError):
        return (await kubelet.get(url)).is_success
    return False

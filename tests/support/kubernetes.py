"""Kubernetes' own API server, on loopback and with no node, to judge manifests."""

import shutil
import subprocess
import sys
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

import httpx

from tests.support.commands import quiet_port
from tests.support.guarded import certificate
from tests.support.missing import go_without
from tests.support.waiting import eventually


def tool(name):
    found = shutil.which(name, path=Path(sys.prefix, "tools/bin")) or shutil.which(name)
    return found or go_without(f"{name} is missing: `make tools`")


@asynccontextmanager
async def api_server(folder):
    """Its namespace `default` warns of any pod that is not fit for the strictest level of security."""
    store, peer = (f"http://127.0.0.1:{quiet_port()}" for _ in range(2))
    port, (public, private) = quiet_port(), certificate(folder, "kubernetes")
    (folder / "tokens.csv").write_text("token,admin,1,system:masters\n")
    programs = {
        tool("etcd"): {"listen-client-urls": store, "advertise-client-urls": store, "listen-peer-urls": peer},
        tool("kube-apiserver"): {
            "etcd-servers": store, "bind-address": "127.0.0.1", "advertise-address": "127.0.0.1", "secure-port": port,
            "endpoint-reconciler-type": "none", "service-cluster-ip-range": "10.0.0.0/24",
            "token-auth-file": "tokens.csv",
            "tls-cert-file": public, "tls-private-key-file": private, "service-account-issuer": "https://store.test",
            "service-account-key-file": public, "service-account-signing-key-file": private,
        },
    }  # fmt: skip
    with ExitStack() as started, (folder / "log").open("w") as log:
        for program, options in programs.items():
            command = [program, *(f"--{name}={value}" for name, value in options.items())]
            started.callback(started.enter_context(subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)).kill)
        login = {"Authorization": "Bearer token"}
        async with httpx.AsyncClient(
            base_url=f"https://127.0.0.1:{port}", headers=login, verify=False, trust_env=False, timeout=60
        ) as api:

            async def label():
                strict = {"metadata": {"labels": {"pod-security.kubernetes.io/warn": "restricted"}}}
                with suppress(httpx.TransportError):
                    merge = {"Content-Type": "application/merge-patch+json"}
                    return (await api.patch("/api/v1/namespaces/default", json=strict, headers=merge)).is_success

            await eventually(label, seconds=120)
            yield api


async def objections_to(api, manifest):
    group = "api" if manifest["apiVersion"] == "v1" else "apis"
    url = f"/{group}/{manifest['apiVersion']}/namespaces/default/{manifest['kind'].lower()}s"
    answer = await api.post(url, json=manifest, params={"dryRun": "All", "fieldValidation": "Strict"})
    return answer.headers.get_list("Warning") if answer.is_success else [answer.json()["message"]]

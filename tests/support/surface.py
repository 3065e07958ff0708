"""What users' programs can depend on, one fact a line. A later release runs this to learn what it must keep."""

import asyncio
import inspect
from tempfile import TemporaryDirectory
from typing import get_args

import msgspec
from typer.main import get_command

import feedloom
from feedloom.cli.main import app
from feedloom.schemas.events import AnyEvent
from feedloom.schemas.settings import Settings
from feedloom.site import open_site
from tests.support.sites import SiteApi


def surface(openapi):
    return {*_python(), *_commands("feedloom", get_command(app)), *_routes(openapi), *_events(), *Settings().to_env()}


def _python():
    for name in feedloom.__all__:
        kind = getattr(feedloom, name)
        yield from (f"{name} is a {base.__name__}" for base in kind.__mro__ if base.__name__ in feedloom.__all__)
        for member, value in inspect.getmembers(kind):
            if inspect.isfunction(value) and (member == "__init__" or not member.startswith("_")):
                yield from _arguments(f"{name}.{member}", value)
            elif not member.startswith("_") and not hasattr(Exception, member):
                yield f"{name}.{member}"


def _arguments(name, function):
    taken = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    needed = [p.name for p in taken if p.default is p.empty and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
    yield f"{name} needs ({', '.join(needed)})"
    for place, each in enumerate(taken):
        if each.name not in needed:
            yield f"{name} takes {each.name}{f' at {place}' if each.kind is each.POSITIONAL_OR_KEYWORD else ''}"


def _commands(name, command):
    yield name
    yield from (f"{name} {flag}" for parameter in command.params for flag in parameter.opts)
    for word, inner in getattr(command, "commands", {}).items():
        yield from _commands(f"{name} {word}", inner)


def _routes(openapi):
    for route, methods in openapi["paths"].items():
        for method, operation in methods.items():
            name, taken = f"{method.upper()} {route}", operation.get("parameters", ())
            yield from (f"{name} answers {status}" for status in operation["responses"])
            yield from (f"{name} takes {each['name']}" for each in taken if each["in"] != "path")
    for name, schema in openapi["components"]["schemas"].items():
        yield from (f"JSON {name} has {field}" for field in schema.get("properties", ()) if "." not in name)


def _events():
    for kind in get_args(AnyEvent):
        name, fields = f"event {kind.__struct_config__.tag} in {kind.topic}", msgspec.structs.fields(kind)
        yield f"{name} needs {', '.join(sorted(each.name for each in fields if each.required))}"
        yield from (f"{name} takes {each.name}" for each in fields if not each.required)


async def main():
    with TemporaryDirectory() as folder:
        async with open_site(Settings(data_dir=folder)) as site, SiteApi(site) as api:
            print(*sorted(surface(await api.json("/openapi.json"))), sep="\n")


if __name__ == "__main__":
    asyncio.run(main())

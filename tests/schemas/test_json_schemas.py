"""The schemas and samples that producers in other languages rely on."""

import json
from importlib.resources import files
from typing import get_args

import pytest
from jsonschema import Draft202012Validator

from feedloom.schemas.events import AnyEvent, decode_event, encode_event
from feedloom.schemas.json_schemas import schema_files
from feedloom_client.errors import InvalidInput

SHIPPED = files("feedloom.schemas") / "json"
SAMPLES = (SHIPPED / "samples.jsonl").read_bytes().splitlines()
LATER = 2**55


def is_valid(record, topic):
    return Draft202012Validator(json.loads((SHIPPED / f"{topic}.json").read_text())).is_valid(record)


def test_the_shipped_schemas_are_those_of_the_event_types():
    shipped = {each.name: each.read_text() for each in SHIPPED.iterdir() if each.name.endswith(".json")}
    assert shipped == schema_files(), "run `make schemas`"
    for text in shipped.values():
        Draft202012Validator.check_schema(json.loads(text))


def test_every_type_has_a_sample():
    assert {type(decode_event(sample, LATER)) for sample in SAMPLES} == set(get_args(AnyEvent))


@pytest.mark.parametrize("sample", SAMPLES, ids=range(len(SAMPLES)))
def test_a_sample_keeps_its_meaning(sample):
    record, event = json.loads(sample), decode_event(sample, LATER)
    assert is_valid(record, event.topic)
    assert is_valid(json.loads(encode_event(event)), event.topic)
    for field in record.keys() - {"at", "edited_at", "until", "trace"}:
        assert getattr(event, field) in (record[field], str(record[field]))


@pytest.mark.parametrize(
    "change",
    [
        {"v": 2}, {"type": "post.made"}, {"id": "12a"}, {"id": 0}, {"author": "a/b"}, {"author": " a"},
        {"author": ".."}, {"author": ""}, {"author": None}, {"text": "x" * 10_001}, {"visibility": "all"},
        {"tags": ["x"] * 33},
    ],
    ids=range(12),
)  # fmt: skip
def test_the_schema_refuses_what_a_worker_does(change):
    record = json.loads(SAMPLES[0]) | change
    assert not is_valid(record, "posts")
    with pytest.raises(InvalidInput, match=next(iter(change))):
        decode_event(json.dumps(record).encode(), LATER)

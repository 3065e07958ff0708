"""Events, cursors and settings, whatever they are given."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from feedloom.schemas.events import decode_event, encode_event
from feedloom.schemas.ids import created_micros
from feedloom.schemas.settings import Settings
from feedloom.streams.admission import admit
from feedloom.timeline.cursors import PostCursor, TargetCursor, decode_cursor, encode_cursor
from feedloom_client.errors import InvalidInput, Malformed, SetupError

POST = {"v": 1, "type": "post.created", "at": "2026-12-25T05:08:33.403Z", "id": "3571410066330353664", "author": "ann"}
NOW = 1_798_175_313_403_000
seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=5,
)


def judge(**changes):
    return admit(json.dumps(POST | changes).encode(), NOW)


def test_integers_mean_their_decimal_strings_and_unknown_fields_are_ignored():
    event = judge(id=int(POST["id"]), author=42, novelty=True, at="2026-12-25T07:08:33.403+02:00")
    assert (event.id, event.author, event.stamp, created_micros(event.post_id)) == (POST["id"], "42", NOW, NOW)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("author", bad) for bad in ["", "a/b", " a", "a\n", "..", "x" * 129, True, None]),
        *(("id", bad) for bad in ["0", "-1", str(2**63), "1.0", "١٢", str(2**62)]),
        *(("at", bad) for bad in ["2026-12-25T05:08:33", "2026-12-25T05:14:00Z", 1, "0001-01-01T00:00:00+01:00"]),
        ("v", 2),
        ("type", "post.exploded"),
        ("tags", ["x" * 101]),
    ],
)
def test_a_bad_field_is_named(field, value):
    with pytest.raises(InvalidInput, match=f"^{field}"):
        judge(**{field: value})


@seeded
@given(st.sampled_from([*POST, "text", "tags", "extra", "visibility", "edited_at", "key"]), json_values)
def test_any_value_is_refused_or_survives_a_round_trip(field, value):
    with suppress(InvalidInput):
        event = judge(**{field: value})
        raw = encode_event(event)
        assert encode_event(decode_event(raw, NOW)) == raw


@seeded
@given(st.text())
def test_any_cursor_is_refused_or_a_position(text):
    with suppress(Malformed):
        cursor = decode_cursor(text, PostCursor)
        assert cursor.before > 0 if text else cursor is None


def test_a_cursor_keeps_its_spelling_and_its_route():
    assert encode_cursor(PostCursor(2**62)) == "kqFwz0AAAAAAAAAA"
    assert decode_cursor("kqFwz0AAAAAAAAAA", PostCursor) == PostCursor(2**62)
    with pytest.raises(Malformed):
        decode_cursor("kqFwz0AAAAAAAAAA", TargetCursor)


def test_settings_survive_the_environment():
    given = Settings(kafka="a:1,[::1]:2", cassandra="b:3", celebrity_threshold=0, retention_days=-1)
    assert Settings.from_env(given.to_env()) == given


@pytest.mark.parametrize(
    ("name", "value"), [("ACTIVE_SECONDS", "0"), ("KEYSPACE", 'a"b'), ("REDIS", "localhost"), ("RETENTION_DAYS", "0")]
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(SetupError, match=f"^FEEDLOOM_{name}"):
        Settings.from_env({f"FEEDLOOM_{name}": value})

"""Files of format 1, as users have committed them. A change that fails here needs a format 2."""

import hashlib
import json
import re
from pathlib import Path
from typing import get_args

import pytest

from lsproxy import settings
from lsproxy.cassettes import names
from lsproxy.cassettes.cassette import dumps, loads
from lsproxy.cassettes.key import Rules, canonical_text, key_of
from lsproxy.cassettes.redaction import Redactor
from lsproxy.providers.http import Kind
from tests.cassettes.generated import post
from tests.manual import blocks
from tests.project import CHECKOUT

GOLDEN = Path(__file__).with_name("golden")
PAGE = CHECKOUT / "docs/cassettes.md"
# Each file's key, and the start of the SHA-256 of the bytes that it replays.
EXPECTED = {
    "json": ("bca6781612c275d8ea13", "e2f21c971195"),
    "events": ("fcd68d41e12c1e05a089", "1ef328e3d83a"),
    "frames": ("b00eecf5dec1e28e011e", "763331f14a14"),
    "parts": ("04b34982e9711bc73dc6", "05ade08fcfb1"),
    "digest": ("b7b403047c06ee20d82a", "e3b0c44298fc"),
    "empty": ("2103be445fae6ee0ce22", "4c4b6a3be131"),
    "text": ("b77c7a9ddfd38b6a7704", "4f1f85d7621b"),
    "rules": ("c9519be8a5fc03c4f0e2", "ea11035419a3"),
}


def golden(name):
    return loads((GOLDEN / f"{name}.json").read_bytes(), name)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_committed_file_keeps_its_key_its_answer_and_its_bytes(name):
    cassette = golden(name)
    key, digest = EXPECTED[name]
    assert key_of(Redactor().request(cassette.request), cassette.rules) == cassette.key == key
    sent = b"|".join(piece for answer in cassette.answers for piece in answer.pieces())
    assert hashlib.sha256(sent).hexdigest()[:12] == digest
    assert dumps(cassette) == (GOLDEN / f"{name}.json").read_bytes().replace(b"\r\n", b"\n")


def test_every_kind_of_body_has_a_golden_file():
    cassettes = [golden(name) for name in EXPECTED]
    kinds = {cassette.request.body.kind for cassette in cassettes}
    kinds |= {cassette.answers[0].response.body.kind for cassette in cassettes}
    assert kinds == set(get_args(Kind))


def test_the_documented_cassette_and_the_text_that_is_hashed_for_it():
    example, hashed = blocks(PAGE, "json")
    cassette = loads(example.encode(), PAGE)
    assert dumps(cassette).decode() == example
    assert canonical_text(cassette.request) == hashed.strip()
    assert hashlib.sha256(hashed.strip().encode()).hexdigest()[:20] == cassette.key
    assert f"{names.folder_of(cassette.scope)}/{cassette.key}.json" in blocks(PAGE, "text")[0]


def test_the_documented_settings(tmp_path):
    (tmp_path / "pyproject.toml").write_text(blocks(PAGE, "toml")[0])
    rules = Rules.of(settings.load(tmp_path, {}))
    one = {"input": "On 2027-01-04", "user": "a", "metadata": {"run_id": 1}, "tools": [1, 2]}
    other = {"input": "On 2028-02-05", "user": "b", "metadata": {"run_id": 2}, "tools": [2, 1]}
    assert key_of(post(one), rules) == key_of(post(other), rules)

    (tmp_path / "pyproject.toml").write_text(blocks(PAGE, "toml")[1])
    redactor = Redactor(settings.load(tmp_path, {}).redact, {"TENANT_ID": "tenant-4711"})
    body = {"input": "ACME-123456 tenant-4711 team-4711", "ssn": "4711"}
    kept = redactor.request(post(body, headers={"x-team": "team-4711"}))
    assert not re.search(r"\d", json.dumps(kept.body.value))

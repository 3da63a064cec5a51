import asyncio
import hashlib
import itertools
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from flowrun.errors import UsageError
from flowrun.store import Entry, StoreDamaged

pytestmark = pytest.mark.anyio

AWKWARD = "NUL \0, lone \ud800, '; -- %s ? \\ 海 🌊"
# No low surrogates: JSON cannot tell a high and a low one side by side from the character that they spell.
short_texts = st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("\0\ud800"), max_size=8)
texts = short_texts | short_texts.map(lambda text: text * 600)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(short_texts, inner, max_size=3),
    max_leaves=8,
)
numbers = itertools.count(1)


def entry(seq, result=None):
    return Entry(f"node:model#{seq}", "model", "flow/node", "label", "hash", result, seq=seq)


@settings(max_examples=40, suppress_health_check=list(HealthCheck))
@given(text=texts, result=values, asked=values, at=st.floats(0, 1e9), flag=st.booleans())
@example(text=AWKWARD, result=["a" * 64, [[0]]], asked={"0": [AWKWARD * 100]}, at=1798761600.123456, flag=True)
async def test_the_journal_gives_back_what_it_was_given(database, store, text, result, asked, at, flag):
    lease = await database.create(store, f"run{next(numbers)}", title=text, inputs={"value": asked})
    written = Entry(text, "model", text, text, "hash", result, at, at, {"cost": at}, flag, not flag, 1)
    await store.append(lease, written, asked)
    assert await store.entries(lease.run_id) == [written]
    assert await store.request(lease.run_id, 1) == asked
    record = await store.run(lease.run_id)
    assert (record.title, record.inputs) == (text, {"value": asked})


async def test_the_journal_is_read_by_cursor_and_can_be_superseded(database, store):
    lease, other = await database.create(store), await database.create(store, "other")
    await asyncio.gather(*(store.append(each, entry(seq), None) for seq in range(1, 301) for each in (lease, other)))
    await store.supersede(lease, 12)
    page = await store.entries("run1", after=9, limit=3)
    assert [(each.seq, each.superseded) for each in page] == [(10, False), (11, False), (12, True)]
    assert not any(each.superseded for each in await store.entries("other"))
    assert await store.progress("run1") == (True, 300)


async def test_a_long_text_is_stored_once(database, store):
    lease, pages = await database.create(store), [f"{number} " * 1000 for number in range(600)]
    await store.append(lease, entry(1, pages), pages)
    await database.open().append(lease, entry(2, {7: pages[0]}), None)
    assert [each.result for each in await store.entries("run1")] == [pages, {"7": pages[0]}]
    assert database.sql("SELECT count(*) FROM blobs") == [(601,)]


@pytest.mark.parametrize("data", [b"", bytes(range(256)) * 20_000], ids=["empty", "large"])
async def test_a_blob_is_known_by_its_hash(database, store, data):
    assert await store.put_blob(data) == await store.put_blob(data) == hashlib.sha256(data).hexdigest()
    assert await database.open().blob(hashlib.sha256(data).hexdigest()) == data


@pytest.mark.parametrize("harm", ["DELETE FROM blobs", "UPDATE blobs SET data = substr(data, 2)"])
async def test_a_missing_or_altered_blob_is_noticed(database, store, harm):
    await store.append(await database.create(store), entry(1, "x" * 5000), None)
    database.sql(harm)
    with pytest.raises(StoreDamaged, match="restore it from a backup"):
        await store.entries("run1")


async def test_a_version_keeps_its_first_bytes(database):
    stores = [database.open() for _ in range(4)]
    hashes = await asyncio.gather(*(store.install("flow", "1.0.0", bytes([n])) for n, store in enumerate(stores)))
    assert len(set(hashes)) == 1
    assert await stores[0].bundles() == [("flow", "1.0.0", hashes[0])]
    assert database.sql("SELECT sha256 FROM blobs") == [(hashes[0],)]


async def test_a_claim_has_one_winner_and_is_replaced_only_by_name(database):
    stores, key = [database.open() for _ in range(4)], AWKWARD + "".join(map(str, range(3000)))
    (won,) = set(await asyncio.gather(*(store.claim(key, f"{AWKWARD}{n}") for n, store in enumerate(stores))))
    assert won[:-1] == AWKWARD
    assert await stores[0].claim(key, "late", replacing="another") == won
    assert await stores[0].claim(key, "", replacing=won) == ""
    assert await stores[1].claim(key, "next") == ""


async def test_runs_are_found_by_id_prefix_or_last(database, store):
    for run_id in ("ab1", "ab12", "abz", "c"):
        await database.create(store, run_id)
    found = [(await store.run(name)).id for name in ("ab1", " ABZ ", "ab12", "last")]
    assert found == ["ab1", "abz", "ab12", "c"]
    assert [run.id for run in await store.runs(2, offset=1)] == ["abz", "ab12"]
    with pytest.raises(UsageError, match='several runs start with "ab"'):
        await store.run("ab")
    for name in ("", "*", "%", "a_z", "b", AWKWARD):
        with pytest.raises(UsageError, match="no run"):
            await store.run(name)


async def test_a_queued_run_is_created_once(database, store):
    await database.create(store, status="queued")
    first = await store.run("run1")
    await store.create_run(replace(first, title="Another", inputs={"a": 1}), b"bundle")
    assert await store.run("run1") == first
    assert await store.blob(first.bundle_sha256) == b"bundle"

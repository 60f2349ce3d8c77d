"""Backups, and what a cluster keeps in etcd: read back whole, or refused."""

import asyncio
import copy
import functools
from types import SimpleNamespace

import msgspec
import pytest

import latchwork as lw
from latchwork.cli.backup import backup, restore
from latchwork.server import blocks
from latchwork.server.blocks import DamagedStream, StreamReader, to_pieces
from latchwork.server.cluster import term
from latchwork.server.cluster.etcd import Etcd, rpc
from latchwork.server.cluster.layout import Keys, Manifest, part_key
from latchwork.server.cluster.replica import Replica
from latchwork.server.journals import JournalError
from tests.fuzz.commands import any_state
from tests.fuzz.fuzzing import fuzz, mangle, randoms, split
from tests.simulation.etcd import Store
from tests.simulation.stand_ins import replaced
from tests.support.servers import LatchworkServer


def write_stream(rows):
    with replaced(blocks, "_BLOCK_BYTES", 300):  # So that there are many.
        return b"".join(piece for piece, _ in to_pieces(rows))


def read_stream(pieces):
    reader = StreamReader()
    rows = [row for piece in pieces for row in reader.feed(piece)]
    reader.finish()
    return rows


@fuzz(100, random=randoms)
def test_a_stream_of_rows_is_read_whole_or_refused(random):
    rows = list(any_state(random.randrange(8)).items())
    stream = write_stream(rows)
    assert read_stream(split(random, stream)) == rows
    with pytest.raises(DamagedStream):
        read_stream(split(random, mangle(random, stream)))


def test_a_damaged_backup_changes_nothing_on_a_server(tmp_path, connect):
    file = tmp_path / "backup"
    with LatchworkServer(tmp_path, "--in-memory") as server:
        client = connect(server.url)
        client.queue("q").put_many(range(50))
        backup(file, server.url)
        whole = file.read_bytes()
        client.queue("q").put(50)

        @fuzz(40, random=randoms)
        def attempt(random):
            file.write_bytes(damaged := mangle(random, whole))
            with pytest.raises(lw.ConfigError, match=r"damaged|not a Latchwork backup|newer"):
                restore(file, server.url, force=True)
            assert (client.queue("q").size(), file.read_bytes()) == (51, damaged)

        attempt()
        file.write_bytes(whole)
        restore(file, server.url, force=True)
        assert client.queue("q").size() == 50


def blocks_of(stream):
    while stream:
        end = 8 + int.from_bytes(stream[:4])
        yield stream[:end]
        stream = stream[end:]


def test_a_backup_with_a_whole_block_missing_doubled_or_moved_is_refused(tmp_path, connect):
    file = tmp_path / "backup"
    with LatchworkServer(tmp_path, "--in-memory") as server:
        client = connect(server.url)
        for name in "abc":
            client.atomic(name, bytes).set(bytes(blocks._BLOCK_BYTES))
        backup(file, server.url)
        client.atomic("a", bytes).set(b"newer")
        whole = file.read_bytes()
        start = whole.index(b"\n") + 1 + 32
        a, b, c, *rest = blocks_of(whole[start:])
        for kept in ([b, c], [a, c], [a, b], [a, b, b, c], [b, a, c]):
            file.write_bytes(b"".join([whole[:start], *kept, *rest]))
            with pytest.raises(lw.ConfigError, match="do not match its digest"):
                restore(file, server.url, force=True)
            assert client.atomic("a", bytes).get() == b"newer"


class DirectEtcd(Etcd):
    def __init__(self, store):
        self.store = store

    async def call(self, method, request, timeout=None):
        return rpc.TxnResponse(**self.store.txn(request))


@functools.cache
def stored_cluster():
    """It has a snapshot in parts, and after that batches both inline and in parts."""
    etcd, keys = DirectEtcd(Store(SimpleNamespace(now=0))), Keys("fuzz")
    replica = Replica(etcd, keys)

    async def lead():
        leader = term.Term(etcd, keys, replica)
        await leader.begin("node", "node:1")
        for seed in range(5):
            rows = list(any_state(seed).items())
            with replaced(term, "_LEAST_LOG_BYTES", 0 if seed == 1 else 10**9):
                for batch in (rows[:1], rows[1:], []):
                    await leader.append(batch)

    with (
        replaced(term, "_TRIM_DELAY_SECONDS", 0),
        replaced(term, "LONGEST_INLINE_BYTES", 300),
        replaced(blocks, "PIECE_BYTES", 400),
    ):
        asyncio.run(lead())
    for prefix in (keys.snapshots, keys.batches, keys.log):
        assert sum(key.startswith(prefix) for key in etcd.store.values) > 1, prefix
    return etcd.store, keys, replica.rows


@fuzz(100, random=randoms)
def test_a_node_reads_damaged_keys_right_or_not_at_all(random):
    original, keys, rows = stored_cluster()
    store, key = copy.deepcopy(original), random.choice(sorted(original.values))
    if random.random() < 0.2:
        store.delete_range(rpc.DeleteRangeRequest(key=key))
    else:
        other = store.values[random.choice(sorted(store.values))]
        store.values[key] = other if random.random() < 0.2 else mangle(random, store.values[key])
    before, replica = dict(store.values), Replica(DirectEtcd(store), keys)
    try:
        asyncio.run(replica.catch_up())
    except JournalError as error:
        is_sound = "is damaged" in str(error) or "newer release" in str(error)
    else:
        is_sound = replica.rows == rows
    assert is_sound, key
    assert store.values == before


def test_a_manifest_that_has_lost_its_parts_is_not_taken_for_an_empty_snapshot():
    original, keys, _ = stored_cluster()
    store = copy.deepcopy(original)
    store.values[keys.manifest] = store.values[keys.manifest].replace(b"parts", b"ports")
    with pytest.raises(JournalError, match="is damaged"):
        asyncio.run(Replica(DirectEtcd(store), keys).catch_up())


def test_a_snapshot_with_a_whole_block_missing_is_refused():
    original, keys, _ = stored_cluster()
    store = copy.deepcopy(original)
    manifest = msgspec.json.decode(store.values[keys.manifest], type=Manifest)
    prefix = keys.snapshot(manifest.position, manifest.term)
    parts = [part_key(prefix, number) for number in range(manifest.parts)]
    _, *rest = blocks_of(b"".join(store.values[part] for part in parts))
    store.values |= dict.fromkeys(parts, b"") | {parts[0]: b"".join(rest)}
    with pytest.raises(JournalError, match="not of the size"):
        asyncio.run(Replica(DirectEtcd(store), keys).catch_up())

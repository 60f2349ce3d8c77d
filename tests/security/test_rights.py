"""What each kind of token may do, and that one token's clients cannot reach another's requests."""

import concurrent.futures

import msgspec
import pytest

import latchwork as lw
from latchwork.cli.backup import backup, restore
from latchwork.engine.engine import Engine, encode_row
from latchwork.inspection.inspector import Inspector
from latchwork.protocol import commands as c
from latchwork.protocol.ids import unattached_id
from latchwork.protocol.replies import DENIED, DONE, NO, WAIT
from latchwork.protocol.reports import read_report
from latchwork.server.access import rights
from latchwork.server.access.rights import Rights, Screen
from tests.support.secured import (
    ADMIN,
    CLIENT,
    READER,
    SECOND,
    TEAM,
    TEAM_ADMIN,
    TEAM_READER,
    open_wire,
)

READS = [kind for kind, right in rights.NEEDS.items() if right == rights.READ]
USES = [kind for kind, right in rights.NEEDS.items() if right == rights.USE]


def example(kind, key, **chosen):
    """A command of any kind, within its bounds."""
    known = {"key": key, "values": (b"1",), "limits": (c.Limit("", 5, 10**7, 0, 1),), "bits": 8}
    known |= dict.fromkeys(rights.ID_FIELDS[kind], unattached_id()) | chosen

    def value(field):
        plain = getattr(field.type, "__origin__", field.type)
        return known[field.name] if field.name in known else {str: "", bool: False, int: 1}[plain]

    return kind(*map(value, msgspec.structs.fields(kind)))


def stored(engine):
    return {row_id: encode_row(row) for row_id, row in engine.rows()}


def test_every_command_is_classified_and_every_id_is_screened():
    assert [kind for kind in c.TAGS if not rights.NEEDS[kind]] == []
    for kind in c.TAGS:
        ids = tuple(name for name in kind.__struct_fields__ if name in ("id", "new_id", "party"))
        assert rights.ID_FIELDS[kind] == ids


def test_an_unclassified_command_is_denied_even_to_an_admin(monkeypatch):
    monkeypatch.setitem(rights.NEEDS, c.InspectGrant, None)
    screen = Screen("t", "0" * 16, Rights("admin"))
    assert screen.apply(Engine(), c.InspectGrant("k"), 1).status == DENIED


def test_every_command_is_held_to_the_prefixes_and_the_role(secured, ca):
    def statuses(token, kinds, key):
        with open_wire(secured.port, token, ca) as wire:
            replies = wire.call_all([example(kind, key + kind.__name__) for kind in kinds])
            return {reply.status for reply in replies}

    for key in ("other:", "team", "Team:", "x:team:", "shared:queue:"):
        assert statuses(TEAM, READS + USES, key) == {DENIED}
        assert statuses(TEAM_ADMIN, READS + USES, key) == {DENIED}
    assert statuses(READER, USES, "every:") == {DENIED}
    for token, key in [(TEAM, "team:"), (TEAM, "shared:lock:"), (CLIENT, "c:"), (ADMIN, "a:")]:
        assert DENIED not in statuses(token, READS + USES, key)


@pytest.mark.parametrize("is_there", [False, True])
def test_a_read_only_token_changes_no_row(is_there):
    engine, screen = Engine(), Screen("t", "0" * 16, Rights("read-only"))
    makers = [c.Acquire, c.Charge, c.SetCell, c.Arrive, c.Register, c.Put]
    for kind in makers if is_there else ():
        made = example(
            kind, c.TAGS[kind].partition("_")[0], ttl_us=0, at_us=0, condition=0, parties=2
        )
        assert engine.apply(made, 1).status in (DONE, WAIT)
    before = {row_id: row for row_id, row in stored(engine).items() if row_id[0] != "mark"}
    engine.take_changes()
    for kind, tag in c.TAGS.items():
        if kind is not c.ListNodes:  # The service answers that one.
            screen.apply(engine, example(kind, tag.partition("_")[0]), 1)
    assert engine.take_changes() == {}
    assert before.items() <= stored(engine).items()


def test_a_read_only_client_reads_but_neither_makes_nor_waits(using):
    client, reader = using(CLIENT), using(READER)
    with client.lock("a"):
        assert reader.lock("a").locked()
    client.atomic_int("n").set(5)
    assert reader.atomic_int("n").get() == 5
    with pytest.raises(lw.Unauthorized, match="cannot make it"):
        reader.latch("gate", 3).count()
    client.latch("gate", 3).count_down()
    assert reader.latch("gate", 3).count() == 2
    for call in (
        reader.lock("a").acquire,
        reader.latch("gate", 3).wait,
        reader.topic("t").subscribe,
    ):
        with pytest.raises(lw.Unauthorized, match="role is read-only, and this takes client or"):
            call()


def test_a_limited_client_has_all_of_its_own_keys_and_no_others(using):
    team, anyone = using(TEAM, namespace="team"), using(CLIENT, namespace="team")
    with pytest.raises(lw.Unauthorized, match="only for keys that start with 'team:' or"):
        using(TEAM).lock("a").acquire()
    ticket = team.lock("handed").acquire().detach("1m")
    ticket = anyone.lock("handed").resume(ticket).detach("1m")
    team.lock("handed").release(ticket)
    assert not anyone.lock("handed").locked()
    with team.lock("c"):
        assert team.lock("c").condition("ready").notify() == 0
    with team.election("e").campaign("me"):
        assert anyone.election("e").leader()
    with team.phaser("p").register() as party:
        party.arrive()
    with concurrent.futures.ThreadPoolExecutor() as threads:
        taken = threads.submit(team.queue("q", type=int).get)
        anyone.queue("q", type=int).put(7)
        assert taken.result() == 7


def test_another_token_gets_neither_a_clients_wakeups_nor_its_dedup_records(secured, ca, namespace):
    def opened(token, **hello):
        return open_wire(secured.port, token, ca, **hello)

    def swap(key, request_id, value):
        return c.SetCell(key, request_id, "", 0, 0, 0, True, (value,))

    with opened(CLIENT) as own, opened(SECOND) as holder:
        same = {"inbox": own.ids.inbox, "wants_hints": True}
        with (
            opened(CLIENT, **same) as listener,
            opened(TEAM, **same) as twin,
            opened(TEAM) as third,
        ):
            own.call(swap(namespace, own.ids.take(), b"private"))
            request = swap(namespace, own.ids.take(), b"new")
            first = own.call(request)
            assert list(first.values) == [b"private"]
            for number, wire in enumerate((twin, third)):
                key = f"team:{namespace}{number}"
                assert not wire.call(swap(key, request.id, b"x")).values
                wire.call(c.LeaveCell(key, request.id[:24] + "9" * 12))
            alias = Screen(CLIENT, own.ids.inbox, Rights("client")).alias
            assert third.call(swap("team:k", alias + request.id[16:], b"")).status == DENIED
            with opened(TEAM, inbox=alias) as fourth:
                assert not fourth.call(swap("team:k4", alias + request.id[16:], b"")).values
            again = own.call(request)
            assert (again.status, again.number) == (DONE, first.number)

            holder.call(held := holder.acquire(f"{namespace}:lock"))
            assert own.call(waiting := own.acquire(held.key, max_waiters=5)).status == WAIT
            holder.call(c.Release(held.key, held.id))
            assert listener.frame().hints == [waiting.id]
            twin.send(c.InspectGrant("team:a"))
            assert not twin.frame().hints


@pytest.mark.parametrize(
    ("token", "listed", "released"),
    [
        (CLIENT, "", ""),
        (TEAM, "", ""),
        (READER, "ours theirs", ""),
        (TEAM_READER, "ours", ""),
        (ADMIN, "ours theirs", "ours theirs"),
        (TEAM_ADMIN, "ours", "ours"),
    ],
    ids=["client", "team", "reader", "team reader", "admin", "team admin"],
)
def test_who_may_list_describe_and_release_by_force(using, namespace, token, listed, released):
    def succeeds(call, *arguments):
        try:
            return bool(call(*arguments))
        except lw.Unauthorized:
            return False

    def locks(space):
        return using(CLIENT, namespace=space).lock(namespace, on_lost="ignore")

    holds = {"ours": locks("shared").acquire(), "theirs": locks("sharedx").acquire()}
    inspector, admin = Inspector(using(token), "shared"), Inspector(using(ADMIN))
    assert succeeds(inspector.nodes) == succeeds(inspector.list_keys) == bool(listed)
    if listed:
        keys = [key.key for key in inspector.list_keys(namespace).keys]
        assert keys == [holds[name].key for name in listed.split()]
    for name, hold in holds.items():
        assert succeeds(inspector.describe, hold.key) == (name in listed)
        assert succeeds(inspector.force_release, admin.describe(hold.key)) == (name in released)
        assert hold.wait_lost(20) if name in released else not hold.lost


def test_a_limited_listing_goes_through_each_prefix_once():
    engine, own = Engine(), ("a:x", "a:", "b:", "z:")
    keys = [f"{start}{number}" for start in ("a:x", "ab:", "b:") for number in range(900)]
    for key in keys:
        engine.apply(example(c.Acquire, key, lease_us=10**7), 1)
    screen, cursor, listed = Screen("t", "0" * 16, Rights("read-only", own)), b"", []
    while not listed or cursor:
        cursor, *reports = screen.apply(engine, c.ListKeys("", "", cursor.decode(), 0, 0), 1).values
        listed += (read_report(report).key for report in reports)
    assert listed == [key for key in keys if key.startswith(own)]
    assert screen.apply(engine, c.ListKeys("ab", "", "", 0, 0), 1).status == DENIED
    assert screen.apply(engine, c.ListKeys("", "", "7/", 0, 0), 1).status == NO


def test_a_limited_admin_cannot_void_a_request_through_a_key_of_its_own():
    engine, admin = Engine(), Screen("t", "0" * 16, Rights("admin", ("team:",)))
    engine.apply(held := example(c.Acquire, "other", lease_us=10**7), 1)
    assert admin.apply(engine, c.ForceRelease("team:a", held.id), 1).status == NO
    assert engine.apply(held, 1).status == DONE


def test_backup_and_restore_take_an_admin_without_prefixes(secured, ca, tmp_path, monkeypatch):
    file = tmp_path / "state"
    monkeypatch.setenv("LATCHWORK_TLS_CA", str(ca.path))
    monkeypatch.setenv("LATCHWORK_TOKEN", ADMIN)
    backup(file, secured.url)
    for token in (CLIENT, READER, TEAM_ADMIN):
        monkeypatch.setenv("LATCHWORK_TOKEN", token)
        with pytest.raises(lw.Unauthorized, match="admin token that has no prefixes"):
            backup(tmp_path / "stolen", secured.url)
        with pytest.raises(lw.Unauthorized, match="admin token that has no prefixes"):
            restore(file, secured.url, force=True)
    assert list(tmp_path.iterdir()) == [file]
    monkeypatch.setenv("LATCHWORK_TOKEN", ADMIN)
    restore(file, secured.url, force=True)

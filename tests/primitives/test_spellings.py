"""Habits from other libraries get our spelling, and no message or signature shows our insides."""

import inspect
import re
import typing

import pytest

import latchwork as lw
from latchwork import types

PUBLIC = {name: getattr(module, name) for module in (lw, types) for name in module.__all__}


@pytest.mark.parametrize(
    ("slip", "ours"),
    [
        ("lw.lock('a').acquire(False)", "wait=0 to try only once"),
        ("lw.lock('a').acquire(True, 5)", "wait=0 or call try_acquire()"),
        ("lw.lock('a').acquire(blocking=False)", "wait=0 or call try_acquire()"),
        ("lw.lock('a').acquire.aio(timeout=5)", "takes wait= in place of timeout="),
        ("lw.lock('a').acquire(blocking_timeout=5)", "takes wait= in place of blocking_timeout="),
        ("lw.lock('a', timeout=5)", "wait= for how long to wait, or max_hold= for how long"),
        ("lw.lock('a', blocking=False)", "wait=0"),
        ("lw.semaphore('a', 2).acquire(blocking=False)", "wait=0 or call try_acquire()"),
        ("lw.rate_limit('a', timeout=1)", "write wait="),
        ("lw.queue('q').get(block=False)", "get(wait): "),
        ("lw.queue('q').get(False)", "wait=0"),
        ("lw.queue('q').get(timeout=1)", "takes wait= in place of timeout="),
        ("lw.queue('q').put(1, block=False)", "wait=0 or call try_put()"),
        ("lw.queue('q').put(1, False)", "wait=0"),
        ("lw.latch('l', 1).wait(wait=1)", "takes timeout= in place of wait="),
        ("lw.lock('a').wait_released(timeout=1)", "takes wait= in place of timeout="),
        ("lw.atomic_int('n').wait_for_change(wait=1)", "takes timeout= in place of wait="),
        ("lw.Lock()", 'lw.lock("name")'),
        ("lw.Semaphore(3)", 'lw.semaphore("name", permits)'),
        ("lw.Queue[int]('jobs')", 'lw.queue("name")'),
        ("lw.Condition()", 'lw.lock("name").condition()'),
    ],
)
def test_a_foreign_spelling_gets_ours(box, slip, ours):
    with pytest.raises(TypeError) as raised:
        eval(slip)
    assert ours in str(raised.value)


@pytest.mark.parametrize(
    "slip",
    ["lw.queue('q').size(1)", "lw.latch('l')", "lw.queue('q').with_options(1)", "lw.close(1)"],
)
def test_an_error_about_arguments_starts_with_the_method(box, slip):
    with pytest.raises(TypeError, match=r"^\w+\("):
        eval(slip)


@pytest.mark.parametrize(
    "name", [name for name, one in PUBLIC.items() if type(one) is type(lw.Lock)]
)
def test_each_type_names_a_factory_that_exists(name):
    if name != "Guard":
        with pytest.raises(TypeError, match="for annotations") as raised:
            PUBLIC[name]()
        assert re.search(r"write lw\.(\w+)", str(raised.value))[1] in lw.__all__


def classes_in(annotation):
    if isinstance(origin := typing.get_origin(annotation) or annotation, type):
        yield origin
    for part in annotation if isinstance(annotation, list) else typing.get_args(annotation):
        yield from classes_in(part)


def signatures():
    for name, thing in PUBLIC.items():
        members = {"": thing}
        if isinstance(thing, type) and not typing.is_typeddict(thing):
            members = {n: getattr(thing, n, None) for n in dir(thing) if not n.startswith("_")}
        for member_name, member in members.items():
            member = member.fget if isinstance(member, property) else member
            if hasattr(member, "__signature__"):
                yield f"{name}.{member_name}", member.__signature__
            elif inspect.isfunction(member) or inspect.ismethod(member):
                yield f"{name}.{member_name}", inspect.signature(member)


def test_every_class_of_ours_in_a_public_signature_is_public():
    shown = {
        (where, kind)
        for where, signature in signatures()
        for annotation in [signature.return_annotation]
        + [parameter.annotation for parameter in signature.parameters.values()]
        for kind in classes_in(annotation)
        if kind.__module__.startswith("latchwork")
    }
    assert {("Queue.claim", lw.Delivery), ("queue.", types.QueueOptions)} <= shown
    assert {
        (where, kind) for where, kind in shown if PUBLIC.get(kind.__name__) is not kind
    } == set()

"""What users' functions are given, and that what they give is awaited or refused."""

import asyncio
import functools
import operator
import queue
from types import SimpleNamespace

import pytest

import latchwork as lw

pytestmark = pytest.mark.usefixtures("box")


def key():
    return lw.current().key


def named(name, function):
    return lw.lock(name, key_prefix="")(function)


async def no(*_):
    return False


class No:
    async def __call__(self, *_):
        return False


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (lambda: "fixed", "fixed"),
        (lambda b: b, "2"),
        (lambda *, c, a: f"{c}{a}", "31"),
        (lambda x, y, z: f"{x}{y}{z}", "123"),
        (lambda b, **_: b, "2"),
        (lambda a, *_, **__: a, "1"),
        (lambda *, b: b, "2"),
        (lambda b, *, prefix="p": f"{prefix}{b}", "p2"),
        (lambda c=9: c, None),
    ],
)
def test_a_name_function_gets_what_it_names_however_it_is_passed(name, expected):
    function = named(name, lambda a, b, c=3: key())
    assert {function(1, 2, 3), function(1, c=3, b=2), function(a=1, b=2, c=3)} == {expected or "3"}
    assert function(1, 2) == (expected or "9")


def test_a_function_that_takes_anything_gets_the_call_as_it_is():
    function = named(lambda *args, **kwargs: f"{args}{kwargs}", lambda a, b, *more, c: key())
    assert function(1, 2, 3, c=4) == "(1, 2, 3){'c': 4}"
    assert named(lambda x, y: x + y, lambda *args: key())(1, 2) == "3"
    assert named(operator.attrgetter("real"), lambda a: key())(7) == "7"


@pytest.mark.parametrize(
    "name",
    [
        lambda request: request.path,
        lambda r: r.path,
        lambda request, *args, **kwargs: request.path,
        lambda self, request, **kwargs: request.path,
        lambda view, req, pk=0: req.path,
        "{request.path}",
    ],
)
def test_the_request_is_found_on_a_method(name):
    request = SimpleNamespace(path="/a")
    assert named(name, lambda self, request, **kwargs: key())("view", request, pk=7) == "/a"
    assert named(name, lambda self, *args, **kwargs: key())("view", request, pk=7) == "/a"


@pytest.mark.parametrize("name", [lambda pk: pk, lambda pk, **_: pk, lambda *, pk: pk, "{pk}"])
def test_a_parameter_of_the_url_is_found_in_the_keywords(name):
    for view in (
        lambda self, **kwargs: key(),
        lambda request, *args, **kwargs: key(),
        lambda *args, **kwargs: key(),
    ):
        assert named(name, view)("first", pk=7) == "7"


@pytest.mark.parametrize("name", [lambda pk: pk, lambda *, pk: pk, "{pk}"])
def test_a_parameter_that_the_url_lacks_is_not_taken_for_the_view(name):
    with pytest.raises(TypeError, match="missing the argument 'pk'"):
        named(name, lambda self, **kwargs: key())("view", id=7)


@pytest.mark.parametrize("name", [lambda row, *a, **k: row.pk, lambda row, **k: row.pk])
def test_a_function_that_takes_the_whole_call_may_have_its_own_name_for_self(name):
    save = named(name, lambda self, *args, **kwargs: key())
    assert save(SimpleNamespace(pk=7)) == save(SimpleNamespace(pk=7), force=True) == "7"


@pytest.mark.parametrize(
    ("name", "by_keyword"),
    [
        (lambda b, a: f"{a}{b}", "12"),
        (lambda b, *rest, **more: b, "2"),
        (lambda *rest, b=0, **more: b, "2"),
    ],
)
def test_arguments_that_differ_by_name_and_by_position_are_refused(name, by_keyword):
    function = named(name, lambda a, b: key())
    assert function(a=1, b=2) == by_keyword
    with pytest.raises(TypeError, match="by name than by position"):
        function(1, 2)


def test_a_function_that_leaves_out_self_or_the_request_is_not_unclear():
    def name(order, currency="EUR"):
        return f"{order}{currency}"

    assert named(name, lambda self, order, currency="EUR": key())("shop", 7) == "7EUR"
    assert named(name, lambda request, order, currency="EUR": key())("request", 7) == "7EUR"


def test_a_template_finds_a_keyword_and_the_object_of_a_bound_method():
    class Shop:
        region = "north"

        def ship(self, request, **kwargs):
            return key()

    bound = functools.wraps(Shop.ship)(functools.partial(Shop().ship))
    for function in (Shop().ship, bound):
        assert named("{self.region}:{request}:{pk}", function)(1, pk=2) == "north:1:2"
        assert named(lambda self, request: self.region * request, function)(1) == "north"
    with pytest.raises(TypeError, match="missing the argument 'pk'"):
        named("{pk}", bound)(1)


def route(form: dict): ...


@pytest.mark.parametrize(
    ("name", "function"),
    [
        (lambda order: 1, lambda user, item: 1),
        (lambda x, y: 1, lambda a: 1),
        (lambda request: 1, lambda: 1),
        (lambda request: 1, lambda self: 1),
        (lambda request: 1, route),
        (lambda request, prefix="p": 1, lambda request, pk: 1),
    ],
)
def test_a_function_that_cannot_take_the_arguments_fails_at_decoration(name, function):
    with pytest.raises(TypeError, match=r"the name function asks for .* not an argument of"):
        lw.lock(name)(function)
    with pytest.raises(TypeError, match="the cost function asks for"):
        lw.rate_limit("a", cost=name)(function)


@pytest.mark.parametrize("name", [no, No(), functools.partial(no), lambda: (yield)])
def test_a_name_function_that_would_not_run_is_refused(name):
    with pytest.raises(TypeError, match="must be a plain function"):
        lw.lock(name)(no)


def test_a_name_or_a_cost_is_never_made_of_an_awaitable():
    for guard in (lw.lock(lambda: no()), lw.rate_limit("a", cost=lambda: no())):
        with pytest.raises(TypeError, match="gave something to await"):
            guard(lambda: None)()


async def test_a_handler_is_awaited_or_refused(box):
    box.hold_elsewhere("a")
    or_else = lw.lock("a").or_else
    for handler in (no, No(), lambda *_: no(), lambda *_: asyncio.ensure_future(no())):
        assert await or_else(handler)(asyncio.sleep)(0, "ran") is False
    for handler in (no, No()):
        for give in (or_else(handler), or_else(handler).run):
            with pytest.raises(TypeError, match="nothing would await the handler"):
                give(lambda: None)
    with pytest.raises(TypeError, match="nothing would await the handler"):
        or_else(lambda *_: no())(lambda: None)()
    with pytest.raises(TypeError, match=r"called with \(key, function, args, kwargs\)"):
        or_else(lambda: None)


async def test_a_predicate_is_never_met_by_something_that_has_not_run():
    async def forgets_to_await():
        return no()

    condition = lw.lock("a").condition("c")
    async with condition:
        with pytest.raises(lw.Timeout):
            await condition.wait_for.aio(forgets_to_await, 0)
        with pytest.raises(TypeError, match="must not be a generator"):
            await condition.wait_for.aio(lambda: (yield), 0)


def test_a_subscribers_awaitable_is_run_without_a_loop():
    topic, got = lw.topic("t"), queue.Queue()

    async def handle(message):
        got.put(await asyncio.sleep(0, message))

    with topic.subscribe(lambda message: handle(message)):
        topic.publish(7)
        assert got.get(timeout=30) == 7
    for callback in (lambda message: (yield), lambda: None):
        with pytest.raises(TypeError, match="a callback"):
            topic.subscribe(callback)


async def test_a_subscribers_awaitable_is_run_on_the_loop_that_subscribed():
    topic, got = lw.topic("t"), asyncio.Queue()

    async def handle(message):
        await got.put((message, asyncio.get_running_loop()))

    async with topic.subscribe.aio(lambda message: handle(message)):
        await topic.publish.aio(7)
        assert await asyncio.wait_for(got.get(), 30) == (7, asyncio.get_running_loop())

"""What locks, semaphores and rate limits share: `with`, `async with`, decorating and `run`."""

import inspect
import sys
import weakref
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from types import FrameType, TracebackType
from typing import Any, Final, Generic, Self, TypeAlias, TypedDict, TypeVar, cast, overload

from latchwork.client.drivers import run_async, run_blocking
from latchwork.client.owners import Owner, OwnerRef, current_owner
from latchwork.client.primitive import Primitive, check_text
from latchwork.client.session import Session
from latchwork.client.steps import Recipe
from latchwork.common.callbacks import check_arguments
from latchwork.common.durations import Duration
from latchwork.errors import NotHeld
from latchwork.guards.arguments import Parameters
from latchwork.guards.block import CLOSED, Block, Grant
from latchwork.guards.calls import Call, Handler, decorate
from latchwork.guards.runners import Fallback, Runner
from latchwork.guards.templates import Name, check_name, compile_function

F = TypeVar("F", bound=Callable[..., Any])
G = TypeVar("G", bound=Grant)
H = TypeVar("H")

_Entry: TypeAlias = "tuple[Block, OwnerRef, _Entry | None]"
"""A block, who entered it, and the entry that the same frame made before."""

_Known: TypeAlias = tuple[Session | None, list[str], float]
"""The session that was used last, and the keys and the wait that its settings give."""
_UNKNOWN: Final[_Known] = (None, [], 0)


class GuardOptions(TypedDict, total=False):
    wait: Duration | None
    scene: str | None
    key_prefix: str | None


class Guard(Primitive, Generic[G]):
    _scene: str | None = None
    _is_literal = False
    """Whether its names are no templates, even when it decorates."""

    def __init__(
        self, session: Callable[[], Session], names: Sequence[Name], options: Mapping[str, Any]
    ) -> None:
        Primitive.__init__(self, session, options)
        self._names = [name if callable(name) else check_name(name, "name") for name in names]
        self._known = _UNKNOWN
        self._entries: dict[FrameType, _Entry] = {}

    def _arguments(self) -> tuple[Any, ...]:
        return self._session, self._names, self._options

    def _configure(self, *, scene: str | None = None, **rest: Any) -> None:
        super()._configure(**rest)
        self._scene = None if scene is None else check_text(scene, "scene")

    def _changed(self, changes: Mapping[str, Any]) -> Self:
        changed = super()._changed(changes)
        changed._entries, changed._known = {}, _UNKNOWN
        if not changed._names and changed._scene is None:
            raise TypeError("a guard needs a name, or else a scene")
        return changed

    def _fitted_to(self, function: Callable[..., Any]) -> Self:
        """An option that is a function, such as a cost, gets its arguments as a name's does."""

        def fitted(option: str) -> Callable[..., Any]:
            what = f"the {option} function"
            result_of = compile_function(self._options[option], Parameters(function), what)
            return lambda *args, **kwargs: result_of(args, kwargs)

        changes = {name: fitted(name) for name, value in self._options.items() if callable(value)}
        return self._changed(changes) if changes else self

    def _take(
        self,
        session: Session,
        keys: Sequence[str],
        wait: float,
        must: bool,
        caller: Owner,
        call: Call | None,
    ) -> Recipe[G | None]:
        """When refused it raises if it `must` succeed, and else gives something false."""
        raise NotImplementedError

    def _keys(self, session: Session) -> list[str]:
        known = self._known
        return (known if known[0] is session else self._learn(session))[1]

    def _learn(self, session: Session) -> _Known:
        known = self._known = (
            session,
            self._keys_for(session, self._names),
            self._patience(session, None),
        )
        return known

    def _keys_for(self, session: Session, names: Sequence[Name]) -> list[str]:
        """In the one order in which all take them."""
        scene, keys = self._scene, []
        for name in names:
            if not isinstance(name, str):
                raise TypeError("a name that is a function works only when the guard decorates")
            keys.append(self._key(session, name if scene is None else f"{scene}#{name}"))
        return keys if len(keys) == 1 else sorted(set(keys)) or [self._key(session, str(scene))]

    @property
    def key(self) -> str:
        """The key that it guards, or the first of them."""
        return self._keys(self._session())[0]

    def __call__(self, function: F) -> F:
        is_function = callable(function) or isinstance(function, classmethod)
        if not is_function and any(map(callable, self._names)):
            raise TypeError(f'a guard needs a name to decorate, as in @{self.KIND}("name")')
        return cast(F, decorate(self, function, None))

    @property
    def run(self) -> Runner:
        """`run(fn, *args, **kwargs)` calls a function under the guard. The name is literal."""
        return Runner(self, None)

    def or_skip(self) -> Fallback[None]:
        """A decorator and `run` that give None when refused."""
        return Fallback(self, _skip)

    @overload
    def or_else(self, handler: Handler[Coroutine[Any, Any, H]]) -> Fallback[H]: ...
    @overload
    def or_else(self, handler: Handler[H]) -> Fallback[H]: ...
    def or_else(self, handler: Handler[Any]) -> Fallback[Any]:
        """A decorator and `run` that give `handler(key, fn, args, kwargs)` when refused."""
        if not callable(handler):
            raise TypeError(f"or_else needs a function, not {type(handler).__name__}")
        check_arguments(handler, "the handler of or_else", "key", "function", "args", "kwargs")
        return Fallback(self, handler)

    def __enter__(self) -> G:
        session, owner = self._session(), current_owner()
        known = self._known
        _, keys, wait = known if known[0] is session else self._learn(session)
        recipe = self._take(session, keys, wait, True, owner, None)
        if session.observer is not None:
            recipe = session.observer.follow(recipe, self, "acquire")
        grant: Any = run_blocking(session, recipe)
        self._open_block(grant, sys._getframe(1), owner)
        return grant  # type: ignore[no-any-return]

    def __exit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self._find_block(sys._getframe(1)).leave(error)

    def __aenter__(self) -> Coroutine[Any, Any, G]:
        return self._enter_async(sys._getframe(1), current_owner())

    def __aexit__(
        self, kind: object, error: BaseException | None, traceback: TracebackType | None
    ) -> Awaitable[None]:
        frame = sys._getframe(1)
        if type(error) is GeneratorExit and frame.f_code.co_flags & inspect.CO_ASYNC_GENERATOR:
            error = CLOSED
        return self._find_block(frame).leave_async(error)

    async def _enter_async(self, frame: FrameType, caller: Owner) -> G:
        session = self._session()
        known = self._known
        _, keys, wait = known if known[0] is session else self._learn(session)
        recipe = self._take(session, keys, wait, True, caller, None)
        if session.observer is not None:
            recipe = session.observer.follow(recipe, self, "acquire")
        grant: Any = await run_async(session, recipe)
        self._open_block(grant, frame, caller).arm()
        return grant  # type: ignore[no-any-return]

    def _open_block(self, grant: Grant, frame: FrameType, owner: Owner) -> Block:
        """Many may be inside one guard, and Python does not say which of them is leaving. But a
        `with` statement enters and leaves from one frame, whichever thread is running it."""
        block, entries = Block(grant), self._entries
        block.show()
        entries[frame] = block, weakref.ref(owner), entries.get(frame)
        return block

    def _find_block(self, frame: FrameType) -> Block:
        while (entry := self._entries.pop(frame, None)) is None:
            frame = self._entering_frame(frame)
        block, _, earlier = entry
        if earlier:
            self._entries[frame] = earlier
        return block

    def _entering_frame(self, leaving: FrameType) -> FrameType:
        """For an ExitStack or a wrapper, which enter in one method and leave in another."""
        newest_first = list(self._entries.copy().items())[::-1]
        if not newest_first:
            raise NotHeld(f"{self!r} was left more often than it was entered")
        wrapper, me = leaving.f_locals.get("self"), current_owner()
        mine = [frame for frame, (_, by, _) in newest_first if by() is me]
        # The caller's own come first, since one wrapper may be shared as the guard is.
        for frame in [*mine, *(frame for frame, _ in newest_first)] if wrapper is not None else ():
            if frame.f_locals.get("self") is wrapper:
                return frame
        return mine[0] if mine else newest_first[-1][0]

    def __repr__(self) -> str:
        options = [f"{name}={value!r}" for name, value in self._options.items()]
        return f"{self.KIND}({', '.join([*map(repr, self._names), *options])})"


def _skip(*_: object) -> None:
    pass

"""Living with exceptions from signal handlers, such as Ctrl-C and Celery's soft time limit.

Python runs a handler when a function starts, when a loop turns, and after a call into C.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


def synchronized(method: F) -> F:
    """Runs a method under its object's `_mutex`, which must be a `threading.RLock`.

    On Python 3.14 a signal can make `with mutex:` leak the mutex (gh-148874). Here no handler can
    run between the start of `try` and the acquire, nor between `finally` and the release.
    """

    @functools.wraps(method)
    def locked(self: Any, *args: Any, **kwargs: Any) -> Any:
        mutex = self._mutex
        try:
            mutex.acquire()
            return method(self, *args, **kwargs)
        finally:
            try:
                mutex.release()
            except RuntimeError as error:
                if error.__traceback__ and error.__traceback__.tb_next:
                    raise  # A handler's own. Ours means that the acquire was interrupted.

    return cast(F, locked)

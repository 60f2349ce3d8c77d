"""Tells whether a call comes from a forked child, without a system call.

Python's hooks miss some forks, such as uWSGI's, so every call has to compare process ids. Asking
for ours is 2% of a call. Linux can zero a page in every child, so we keep the id in such a page.
"""

import mmap
import os
import sys
from typing import Final

_MADV_WIPEONFORK: Final = 18

_page: Final = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)


def _takes(advice: int) -> bool:
    try:
        _page.madvise(advice)
    except OSError:
        return False
    return True


# An emulator may take any advice, and follow none.
_IS_WIPED: Final = sys.platform == "linux" and not _takes(-1) and _takes(_MADV_WIPEONFORK)

_known_pid: Final = memoryview(_page).cast("i")  # Its first item is this process's id, or 0.


def is_ours(pid: int) -> bool:
    if pid == _known_pid[0]:
        return True
    ours = os.getpid()
    if _IS_WIPED:
        _known_pid[0] = ours
    return pid == ours

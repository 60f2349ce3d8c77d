"""Sizes and times that both ends rely on. The Lua scripts are built with the same values."""

from typing import Final

DEFAULT_PORT: Final = 9410
DEFAULT_BUDGET_BYTES: Final = 1 << 30

MAX_FRAME_BYTES: Final = 16 << 20
MAX_CALLS_PER_FRAME: Final = 1024
MAX_NAME_BYTES: Final = 32 << 10
MAX_KEY_BYTES: Final = 64 << 10
MAX_VALUE_BYTES: Final = 7 << 20
"""A compare-and-set carries two values, and must fit into a frame."""
MAX_BATCH_BYTES: Final = 14 << 20
"""The most that the values of one command or reply may add up to."""
VALUE_OVERHEAD_BYTES: Final = 32
"""What each value counts for besides its length."""
MAX_COUNT: Final = 1_000_000_000
MAX_NUMBER: Final = 1 << 52
"""Sums of two such numbers are still exact in Lua's doubles."""
MAX_STACKED_LIMITS: Final = 16
MAX_METERS: Final = 64
"""How many present and former limits one name keeps track of."""
MAX_LOWS: Final = 64
"""How many of its earlier levels a bucket remembers, to bound its refunds."""

EXCLUSIVE: Final = 1 << 31
"""A lock is a semaphore with this many permits: a writer takes all of them, a reader one."""

MAX_TOKEN_LEAD_US: Final = 86_400_000_000
"""How far ahead of the backend's clock a renewal may raise a token. The clocks of a Redis
Cluster's nodes differ, but no client may use up the numbers."""

REFRESH_US: Final = 1_000_000
"""How often a waiter sends its command again, which keeps its place in the wait queue."""
WAITER_US: Final = 3_000_000
"""How long a waiter's place lasts without that."""
DEDUP_US: Final = 60_000_000
"""How long a backend remembers what a request did."""
FORMER_METER_US: Final = 60_000_000
"""The least time for which a limit that calls have stopped stating goes on being counted."""
WAKE_UP_US: Final = 100_000
"""What `retry_after` allows for waiters to wake late."""
HAND_OVER_US: Final = 2_000
"""What it allows for each waiter to take its turn."""
BROKEN_US: Final = 3_600_000_000
"""How long a barrier stays broken when nobody comes to it."""
RESEND_WINDOW_SECONDS: Final = 30
"""How long a client may resend a request that has had no answer."""
RESERVE_DIVISOR: Final = 8
"""A backend keeps one part in so many of its room for guards and waiters."""

"""For Celery: a task class with guards that put a refused task back, and unique tasks."""

from latchwork.common.extras import needing_extra

with needing_extra("celery", "this integration"):
    import celery  # noqa: F401

from latchwork.integrations.celery.task import GuardedTask

__all__ = ["GuardedTask"]

"""What the applications under test share. Each serves the routes that test_http.py asks for."""

import os
import time
from pathlib import Path

import latchwork as lw

DIRECTORY = Path(os.environ["APP_DIRECTORY"])
PROXIES = "127.0.0.1, 10.0.0.0/8"

nowhere = lw.Client(f"latchwork+unix://{DIRECTORY}/absent.sock", io_timeout=0.1)


def add_one():
    """It loses updates unless it is called under a lock."""
    counter = DIRECTORY / "count"
    count = int(counter.read_text()) + 1 if counter.exists() else 1
    time.sleep(0.002)
    counter.write_text(str(count))
    return {"count": count, "pid": os.getpid()}


def use_before_fork():
    with lw.lock("start-up"):
        pass

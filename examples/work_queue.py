"""A worker dies in the middle of a job, and another does it. A job that always fails is dead."""

import contextlib
import dataclasses
import os
import uuid
from multiprocessing import Process

import latchwork as lw

lw.configure(default_url="local://")


@dataclasses.dataclass
class Job:
    divisor: int


def crash(name):
    with lw.queue(name, Job).claim(lease="1s"):
        os._exit(1)


if __name__ == "__main__":
    jobs = lw.queue(f"jobs-{uuid.uuid4()}", Job, max_attempts=3)
    jobs.put_many([Job(4), Job(0)])
    worker = Process(target=crash, args=(jobs.name,))
    worker.start()
    worker.join()

    for _ in range(4):  # Once for the first job, and three times for the second.
        with contextlib.suppress(ZeroDivisionError), jobs.claim() as delivery:
            print(f"attempt {delivery.attempts} gave {100 // delivery.value.divisor}")
    print("dead letters:", jobs.dead_letters.drain())

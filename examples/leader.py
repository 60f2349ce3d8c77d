"""Two processes stand for leader. When the leader is killed, the other takes over."""

import os
import uuid
from itertools import islice
from multiprocessing import Process

import latchwork as lw

lw.configure(default_url="local://")


def stand(name):
    with lw.election(name, int).campaign(os.getpid(), lease="1s") as term:
        while not term.wait_lost(1):
            pass  # The leader's work goes here.


if __name__ == "__main__":
    election = lw.election(f"leader-{uuid.uuid4()}", int)
    candidates = {}
    for _ in range(2):
        process = Process(target=stand, args=(election.name,), daemon=True)
        process.start()
        candidates[process.pid] = process
    for number, pid in enumerate(islice(filter(None, election.observe()), 2), 1):
        print(f"leader {number} has been elected")
        candidates[pid].kill()
        candidates[pid].join()

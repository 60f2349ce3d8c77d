"""Three processes start together and go through phases in step, though each stays for longer."""

import uuid
from concurrent.futures import ProcessPoolExecutor

import latchwork as lw

lw.configure(default_url="local://")


def work(name, phases):
    with lw.phaser(name).register() as party:
        # Nobody may arrive before all have registered.
        lw.barrier(name, 3, action=lambda: print("all have registered", flush=True)).wait()
        return [party.arrive_and_wait() for _ in range(phases)]


if __name__ == "__main__":
    name = f"rounds-{uuid.uuid4()}"
    with ProcessPoolExecutor(3) as pool:
        for phases in pool.map(work, [name] * 3, [1, 2, 3]):
            print("went on to phases", phases)

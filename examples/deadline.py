"""One process sets a timer and exits. Another waits for it."""

import uuid
from multiprocessing import Process

import latchwork as lw

lw.configure(default_url="local://")


def open_auction(name):
    lw.timer(name).schedule(delay="300ms")


if __name__ == "__main__":
    closing = lw.timer(f"auction-{uuid.uuid4()}")
    seller = Process(target=open_auction, args=(closing.name,))
    seller.start()
    seller.join()
    closing.wait()
    print("the timer has", closing.state().status)
    closing.delete()

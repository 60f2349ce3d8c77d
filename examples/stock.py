"""A buyer waits, without holding the lock meanwhile, until another process has delivered enough."""

import uuid
from multiprocessing import Process

import latchwork as lw

lw.configure(default_url="local://")


def deliver(name):
    for _ in range(3):
        with lw.lock(name):
            lw.atomic_int(name).add(1)
            lw.lock(name).condition("restocked").notify_all()


if __name__ == "__main__":
    name = f"stock-{uuid.uuid4()}"
    lock, stock = lw.lock(name), lw.atomic_int(name)
    supplier = Process(target=deliver, args=(name,))
    supplier.start()
    with lock:
        lock.condition("restocked").wait_for(lambda: stock.get() >= 3)
        print(f"bought 3, and {stock.add(-3)} are left")
    supplier.join()
    stock.delete()

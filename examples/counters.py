"""Four processes hand out order numbers, and keep a shared record of the largest order."""

import uuid
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import latchwork as lw

lw.configure(default_url="local://")


def take_order(shop, amount):
    lw.atomic(f"{shop}:largest", int, initial=0).update(lambda largest: max(largest, amount))
    return lw.atomic_int(f"{shop}:orders").add(1)


if __name__ == "__main__":
    shop = f"shop-{uuid.uuid4()}"
    with ProcessPoolExecutor(4) as pool:
        numbers = set(pool.map(take_order, repeat(shop), range(100)))
    largest = lw.atomic(f"{shop}:largest", int)
    print(f"{len(numbers)} different order numbers; the largest order was {largest.get()}")
    largest.delete()
    lw.atomic_int(f"{shop}:orders").delete()

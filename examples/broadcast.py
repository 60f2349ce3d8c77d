"""Three processes each hear every price, in the same order."""

import uuid
from concurrent.futures import ProcessPoolExecutor
from itertools import islice

import latchwork as lw

lw.configure(default_url="local://")


def listen(name):
    with lw.topic(name, float).subscribe() as prices:
        lw.latch(name, 3).count_down()
        return list(islice(prices, 3))


if __name__ == "__main__":
    name = f"prices-{uuid.uuid4()}"
    topic, subscribed = lw.topic(name, float), lw.latch(name, 3)
    with ProcessPoolExecutor(3) as pool:
        listeners = [pool.submit(listen, name) for _ in range(3)]
        subscribed.wait()
        for price in (9.5, 9.75, 9.25):
            topic.publish(price)
        for listener in listeners:
            print("heard", listener.result())
    topic.delete()
    subscribed.delete()

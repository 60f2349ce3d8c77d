import asyncio
import time
from typing import Annotated

import httpx
import pytest
from fastapi import Depends, FastAPI


@pytest.mark.parametrize("reentrant", [False, True])
@pytest.mark.parametrize("is_decorated", [False, True])
async def test_a_sync_fastapi_dependency_lets_one_in_at_a_time(client, reentrant, is_decorated):
    app, lock, inside = FastAPI(), client.lock("a", reentrant=reentrant), []

    def with_a_block():
        with lock:
            yield

    @lock
    def decorated():
        yield

    @app.get("/")
    def view(_: Annotated[None, Depends(decorated if is_decorated else with_a_block)]):
        inside.append(None)
        time.sleep(0.005)
        count = len(inside)
        inside.pop()
        return count

    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as http:
        responses = await asyncio.gather(*(http.get("/") for _ in range(5)))
    assert [response.json() for response in responses] == [1] * 5
    assert not await lock.locked.aio()

import asyncio
import contextlib
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from prometheus_client import REGISTRY, CollectorRegistry, generate_latest

import latchwork as lw


@pytest.fixture
def registry():
    return CollectorRegistry()


@pytest.fixture
def exporter():
    return InMemorySpanExporter()


@pytest.fixture
def provider(exporter):
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider


def counts(registry, metric):
    samples = [sample for family in registry.collect() for sample in family.samples]
    wanted = f"latchwork_client_{metric}_seconds_count"
    return {tuple(s.labels.values()): s.value for s in samples if s.name == wanted}


async def test_calls_and_holds_are_counted_by_outcome(do, connect, url, registry):
    client = connect(url, metrics=registry)
    lock, limit = client.lock("secret", scene="order"), client.rate_limit("secret", "1/hour")
    async with do.block(lock):
        assert not await do(lock.try_acquire)
        with pytest.raises(lw.Busy):
            await do(lock.acquire, 0)
    await do((await do(lock.acquire)).release)
    assert [bool(await do(limit.try_acquire)) for _ in "ab"] == [True, False]
    await do(client.queue("secret").put, 0)
    await do((await do(client.queue("secret").claim)).nack)
    assert await do(client.queue("secret").try_get) == 0
    with pytest.raises(lw.Timeout):
        await do(client.queue("secret").get, 0)
    assert counts(registry, "call") == {
        ("lock", "order", "acquire", "ok"): 2,
        ("lock", "order", "acquire", "refused"): 2,
        ("lock", "order", "release", "ok"): 1,
        ("rate_limit", "", "acquire", "ok"): 1,
        ("rate_limit", "", "acquire", "refused"): 1,
        ("queue", "", "put", "ok"): 1,
        ("queue", "", "claim", "ok"): 1,
        ("queue", "", "nack", "ok"): 1,
        ("queue", "", "get", "ok"): 1,
        ("queue", "", "get", "timeout"): 1,
    }
    assert counts(registry, "hold") == {
        ("lock", "order", "released"): 2,
        ("queue", "", "released"): 1,
    }


def test_labels_and_spans_name_the_template_and_never_the_key(box, registry, provider, exporter):
    lw.configure(metrics=registry, tracing=provider)

    @lw.lock("order:{number}")
    def ship(number):
        box.lose(f"order:{number}")

    with provider.get_tracer("app").start_as_current_span("request") as request:
        with pytest.raises(lw.LockLost):
            ship("secret")
        lw.semaphore("secret", 1).run(print)
        lw.lock("secret").acquire().detach()
        with box.outage(), pytest.raises(lw.Unavailable):
            lw.lock("secret").acquire()
    *spans, _ = exporter.get_finished_spans()
    assert [(s.name, s.attributes["latchwork.outcome"], s.status.is_ok) for s in spans] == [
        ("lock.acquire order:{number}", "ok", True),
        ("lock.hold order:{number}", "lost", False),
        ("semaphore.acquire", "ok", True),
        ("semaphore.hold", "released", True),
        ("lock.acquire", "ok", True),
        ("lock.hold", "detached", True),
        ("lock.detach", "ok", True),
        ("lock.acquire", "unavailable", False),
    ]
    assert {span.parent.span_id for span in spans} == {request.context.span_id}
    assert counts(registry, "hold")["lock", "order:{number}", "lost"] == 1
    assert "secret" not in generate_latest(registry).decode() + "".join(s.to_json() for s in spans)


async def test_a_cancelled_wait_is_recorded_and_still_cleans_up(box, registry):
    lw.configure(metrics=registry)
    with box.hold_elsewhere("a"), contextlib.suppress(TimeoutError):
        await asyncio.wait_for(lw.lock("a").acquire.aio(), 0.01)
    assert counts(registry, "call") == {("lock", "", "acquire", "cancelled"): 1}
    assert not lw.lock("a").locked()


def test_scenes_made_of_data_cannot_swamp_the_metrics(box, registry):
    lw.configure(metrics=registry)
    for number in range(600):
        lw.lock(scene=f"user{number}").locked()
    assert len(counts(registry, "call")) == 501
    assert counts(registry, "call")["lock", "(other)", "locked", "ok"] == 100


def test_a_recorder_that_fails_costs_no_call(box, provider, caplog):
    class Broken(SpanProcessor):
        def on_end(self, span):
            raise RuntimeError("the collector is down")

    provider.add_span_processor(Broken())
    lw.configure(tracing=provider)
    with lw.lock("a"):
        assert lw.lock("a").locked()
    assert not lw.lock("a").locked()
    assert "the collector is down" in caplog.text


def test_clients_share_the_default_registry_when_switched_on_by_a_variable(box, monkeypatch):
    monkeypatch.setenv("LATCHWORK_METRICS", "yes")
    for _ in range(2):
        lw.Client().lock(scene="default registry").locked()
    assert counts(REGISTRY, "call")["lock", "default registry", "locked", "ok"] == 2


@pytest.mark.parametrize("setting", ["metrics", "tracing"])
@pytest.mark.parametrize("value", ["sometimes", object()], ids=["word", "object"])
def test_a_bad_setting_is_named(setting, value):
    with pytest.raises(lw.ConfigError, match=f"{setting} must be true"):
        lw.Client("memory://", **{setting: value})


def test_while_off_nothing_is_loaded_and_a_missing_extra_is_named():
    program = """
import sys, latchwork as lw
lw.Client("memory://").lock("a").run(print, end="")
assert not [m for m in sys.modules if "observability" in m or "prometheus" in m or "telemetry" in m]
sys.modules["prometheus_client"] = None
lw.Client("memory://", metrics=True)
"""
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert errors.endswith("prometheus_client: pip install 'latchwork[prometheus]'\n")

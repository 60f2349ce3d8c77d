"""Calls and holds as OpenTelemetry spans. They record no error's message, which names the key."""

from typing import Final

from opentelemetry import trace

from latchwork.common.version import __version__
from latchwork.errors import ConfigError
from latchwork.observability.observer import HOLD, End, Subject

_NO_FAILURE: Final = {"ok", "refused", "cancelled", "released", "detached"}


class Spans:
    def __init__(self, setting: object) -> None:
        if setting is not True and not isinstance(setting, trace.TracerProvider):
            raise ConfigError(f"tracing must be true, false or a provider, not {setting!r:.60}")
        provider = setting if isinstance(setting, trace.TracerProvider) else None
        self._tracer = trace.get_tracer("latchwork", __version__, provider)

    def start(self, subject: Subject, operation: str) -> End:
        kind = trace.SpanKind.INTERNAL if operation == HOLD else trace.SpanKind.CLIENT
        attributes = {
            "latchwork.kind": subject.kind,
            "latchwork.name": subject.name,
            "latchwork.operation": operation,
        }
        title = f"{subject.kind}.{operation} {subject.name}".rstrip()
        span = self._tracer.start_span(title, kind=kind, attributes=attributes)

        def end(outcome: str, seconds: float) -> None:
            span.set_attribute("latchwork.outcome", outcome)
            if outcome not in _NO_FAILURE:
                span.set_attribute("error.type", outcome)
                span.set_status(trace.StatusCode.ERROR)
            span.end()

        return end

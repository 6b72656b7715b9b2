"""What Prometheus may read. No label names a project, a caller or an experiment."""

from functools import cache

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    generate_latest,
)

# From a step of a few milliseconds to a design of an hour.
_SECONDS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3600)


class Metrics:
    content_type = CONTENT_TYPE_LATEST

    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        calls = Counter(
            "nextpoint_calls",
            "Calls and streams that have ended.",
            ["method", "protocol", "code"],
            registry=registry,
        )
        seconds = Histogram(
            "nextpoint_call_seconds",
            "How long the calls that succeeded took. Streams are left out.",
            ["method"],
            buckets=_SECONDS,
            registry=registry,
        )
        open_calls = Gauge(
            "nextpoint_open_calls", "Calls and streams in progress.", ["method"], registry=registry
        )
        # Each gives the series for some labels. They are few, and `labels` is slow to find one.
        self.calls, self.seconds = cache(calls.labels), cache(seconds.labels)
        self.open_calls = cache(open_calls.labels)
        self.ready = Gauge("nextpoint_ready", "1 while the database answers.", registry=registry)
        self.certificate_expiry = Gauge(
            "nextpoint_certificate_expiry_seconds",
            "When the TLS certificate expires, in seconds since 1970; 0 without TLS.",
            registry=registry,
        )

    def text(self) -> bytes:
        return generate_latest(self._registry)

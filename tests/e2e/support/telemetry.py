"""Reading what Weir tells of itself, with the tools of those who define the formats."""

import json
import subprocess
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

METRICS_KEY = "weir-test-metrics-key"


class Metrics:
    def __init__(self, weir):
        reply = weir.request("GET", "/metrics", key=METRICS_KEY)
        assert reply.status == 200, reply.body
        self.text = reply.body.decode()
        self.families = list(text_string_to_metric_families(self.text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def __call__(self, name, **labels):
        """The sum of the samples that have these labels; None if there is none."""
        found = [
            s.value for s in self.samples if s.name == f"weir_{name}" and labels.items() <= s.labels.items()
        ]
        return sum(found) if found else None

    def check(self):
        series = [(sample.name, *sorted(sample.labels.items())) for sample in self.samples]
        assert len(series) == len(set(series))
        promtool("check", "metrics", input=self.text)
        return self


def promtool(*arguments, **options):
    result = subprocess.run(["promtool", *map(str, arguments)], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr


def attributes(holder):
    return {each.key: getattr(each.value, each.value.WhichOneof("value")) for each in holder.attributes}


def spans_of(requests):
    return [
        span
        for request in requests
        for resource in request.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]


def exported(collector):
    return spans_of(ExportTraceServiceRequest.FromString(each.body) for each in list(collector.requests))


def records(path):
    """The whole lines of a log."""
    return (
        [json.loads(line) for line in Path(path).read_text().split("\n")[:-1]] if Path(path).exists() else []
    )

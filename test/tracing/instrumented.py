"""Runs the example's LangGraph agent under one of the real instrumentations."""

import os
import runpy
import sys

from opentelemetry import propagate, trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)

if sys.argv[1] == "OpenInference":
    from openinference.instrumentation.langchain import LangChainInstrumentor as Instrumentor
else:
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor as Instrumentor
Instrumentor().instrument()

turn = propagate.extract({"traceparent": os.environ["TRACEPARENT"]})
with trace.get_tracer("shop").start_as_current_span("request", context=turn):
    runpy.run_path(sys.argv[2], run_name="__main__")
provider.shutdown()

// The OpenTelemetry SDK with its defaults: batches of OTLP to localhost:4318, unless OTEL_* variables say otherwise.
import { type Attributes, context, propagation, SpanStatusCode, trace } from "@opentelemetry/api";
import { startNodeSdk } from "@opentelemetry/sdk-node";
import type { Completion, ToolCall } from "./model.ts";

startNodeSdk({ resourceAttributes: { "service.name": "shop" } });
const tracer = trace.getTracer("shop");

/** Handles each request in a span that continues the caller's `traceparent`. */
export function traceRequest(handle: (request: Request) => Promise<Response>): typeof handle {
  return (request) =>
    context.with(propagation.extract(context.active(), request.headers.toJSON()), () =>
      inSpan(`${request.method} ${new URL(request.url).pathname}`, {}, () => handle(request)),
    );
}

export function traceModel(model: string, complete: () => Promise<Completion>): Promise<Completion> {
  return inSpan(`chat ${model}`, { "gen_ai.operation.name": "chat", "gen_ai.request.model": model }, async () => {
    const completion = await complete();
    trace.getActiveSpan()?.setAttributes({
      "gen_ai.usage.input_tokens": completion.usage?.prompt_tokens,
      "gen_ai.usage.output_tokens": completion.usage?.completion_tokens,
    });
    return completion;
  });
}

export function traceTool<T>({ id, function: { name } }: ToolCall, run: () => T): Promise<T> {
  const attributes = { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name, "gen_ai.tool.call.id": id };
  return inSpan(`execute_tool ${name}`, attributes, run);
}

function inSpan<T>(name: string, attributes: Attributes, work: () => T | Promise<T>): Promise<T> {
  return tracer.startActiveSpan(name, { attributes }, async (span) => {
    try {
      return await work();
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR, message: String(error) });
      throw error;
    } finally {
      span.end();
    }
  });
}

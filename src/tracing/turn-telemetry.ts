/** A process that is started for one turn names that turn in this header of its exports. */
export const TURN_HEADER = "x-niceeval-turn";

export interface TraceContext {
  traceId: string;
  /** The id that stands for the turn itself: the parent of the application's top-level spans. */
  spanId: string;
}

export function newTraceContext(): TraceContext {
  const hex = crypto.getRandomValues(new Uint8Array(24)).toHex();
  return { traceId: hex.slice(0, 32), spanId: hex.slice(32) };
}

/** A turn's `ctx.telemetry`. */
export function turnTelemetry(
  origin: string,
  { traceId, spanId }: TraceContext,
  protocol = "http/protobuf",
): { endpoint: string; headers: Record<string, string>; env: Record<string, string> } {
  const endpoint = `${origin}/v1/traces`;
  const traceparent = `00-${traceId}-${spanId}-01`;
  const exportHeaders = `${TURN_HEADER}=${traceparent}`;
  return {
    endpoint,
    headers: { traceparent },
    // Some programs read only the general variables, and an inherited one for traces would beat those.
    env: {
      TRACEPARENT: traceparent,
      OTEL_TRACES_EXPORTER: "otlp",
      OTEL_EXPORTER_OTLP_ENDPOINT: origin,
      OTEL_EXPORTER_OTLP_PROTOCOL: protocol,
      OTEL_EXPORTER_OTLP_HEADERS: exportHeaders,
      OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: endpoint,
      OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: protocol,
      OTEL_EXPORTER_OTLP_TRACES_HEADERS: exportHeaders,
      OTEL_BSP_SCHEDULE_DELAY: "200",
    },
  };
}

import { JsonTraceSerializer, ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";

export const TRACE = "5b8efff798038103d269b633813fc60c";
export const SPAN = "eee19b7ec3c1b174";

const resource = { attributes: { "service.name": "shop" } };
const instrumentationScope = { name: "test" };

/** A span as the SDK hands it to an exporter. */
export const sdkSpan = ({ traceId = TRACE, spanId = SPAN, ...fields } = {}) => ({
  name: "work",
  kind: 0,
  spanContext: () => ({ traceId, spanId, traceFlags: 1 }),
  startTime: [1_800_000_000, 123_456_000],
  endTime: [1_800_000_001, 0],
  status: { code: 0 },
  attributes: {},
  events: [],
  links: [],
  resource,
  instrumentationScope,
  ...fields,
});

export const asProtobuf = (spans) => ProtobufTraceSerializer.serializeRequest(spans);
export const asJson = (spans) => JsonTraceSerializer.serializeRequest(spans);

/** A JSON body with one span, spelled by hand. */
export const jsonBody = (fields) =>
  JSON.stringify({
    resourceSpans: [
      {
        scopeSpans: [
          {
            spans: [
              { traceId: TRACE, spanId: SPAN, name: "work", startTimeUnixNano: "1800000000123456000", ...fields },
            ],
          },
        ],
      },
    ],
  });

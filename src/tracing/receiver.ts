import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { messageOf, UserError } from "../model/errors.ts";
import { bodyBytes, MAX_BYTES } from "../providers/limit.ts";
import { decodeJson } from "./decode-json.ts";
import { decodeProtobuf } from "./decode-protobuf.ts";
import { type Batch, PROTOBUF, type ReceivedSpan } from "./otlp.ts";
import { TURN_HEADER } from "./turn-telemetry.ts";

const TOO_LARGE = "The body is over the limit of 64 MiB, unpacked.";
const UNUSABLE = "A span needs a trace id, a span id and a start time.";
const JSON_TYPE = "application/json";

export interface ReceiverOptions {
  host?: string;
  port?: number;
  /** `sender` is the trace id of the turn that the exporting process was started for. */
  onSpans(spans: ReceivedSpan[], sender: string | undefined): void;
  /** Told why a request, or a part of one, was turned away. */
  onRefusal(reason: string): void;
}

export interface Receiver {
  /** How a process on this machine reaches it, such as `http://127.0.0.1:4318`. */
  origin: string;
  stop(): void;
}

interface Body extends Batch {
  hash: number | bigint;
}

interface Refusal {
  status: number;
  message: string;
}

/** Serves OTLP/HTTP for traces. */
export function startReceiver({ host = "127.0.0.1", port = 0, onSpans, onRefusal }: ReceiverOptions): Receiver {
  const taken = new Set<number | bigint>();

  async function answer(request: Request): Promise<Response> {
    const type = request.headers.get("content-type")?.split(";")[0]?.trim().toLowerCase();
    const signal = /^\/v1\/(traces|metrics|logs)\/?$/.exec(new URL(request.url).pathname)?.[1];
    if (!signal) return failure(type, { status: 404, message: "Send traces to /v1/traces." });
    if (request.method !== "POST") return failure(type, { status: 405, message: "Send traces with POST." });
    // SDKs send all three signals to one base URL, and would complain or retry if two were refused.
    if (signal !== "traces") return success(type, 0);

    const body = await read(request, type);
    if ("status" in body) {
      onRefusal(body.message);
      return failure(type, body);
    }
    if (body.rejected > 0) onRefusal(UNUSABLE);
    // An exporter that missed the answer sends the same bytes again.
    if (!taken.has(body.hash)) onSpans(body.spans, request.headers.get(TURN_HEADER)?.split("-")[1]);
    taken.add(body.hash);
    return success(type, body.rejected);
  }

  try {
    // The limit is enforced in `read`, which can answer as OTLP asks.
    const server = Bun.serve({
      hostname: host,
      port,
      development: false,
      maxRequestBodySize: Number.MAX_SAFE_INTEGER,
      fetch: answer,
    });
    const reachable = { "0.0.0.0": "127.0.0.1", "::": "::1" }[host] ?? host;
    return {
      origin: `http://${reachable.includes(":") ? `[${reachable}]` : reachable}:${server.port}`,
      stop: () => void server.stop(true),
    };
  } catch (cause) {
    const inUse = (cause as NodeJS.ErrnoException).code === "EADDRINUSE" && port !== 0;
    const why = inUse ? "the port is in use" : messageOf(cause);
    throw new UserError(`The trace receiver cannot listen on ${host}:${port}: ${why}`, {
      fix: inUse
        ? "Stop the collector or the other niceeval that holds it, or change telemetry.port in niceeval.config.ts."
        : "Check telemetry.host and telemetry.port in niceeval.config.ts. The host must be an address of this machine.",
      cause,
    });
  }
}

async function read(request: Request, type: string | undefined): Promise<Body | Refusal> {
  if (type !== PROTOBUF && type !== JSON_TYPE) {
    return { status: 415, message: `Content-Type must be ${PROTOBUF} or ${JSON_TYPE}.` };
  }
  const encoding = request.headers.get("content-encoding")?.toLowerCase() || "identity";
  if (encoding !== "gzip" && encoding !== "identity") {
    return { status: 415, message: "Content-Encoding must be gzip, or absent." };
  }
  const tooLarge = { status: 413, message: TOO_LARGE };
  try {
    const sent = await bodyBytes(request, "The body");
    const bytes = encoding === "gzip" ? await promisify(gunzip)(sent, { maxOutputLength: MAX_BYTES }) : sent;
    return { ...(type === PROTOBUF ? decodeProtobuf(bytes) : decodeJson(bytes)), hash: Bun.hash(sent) };
  } catch (error) {
    if (["too-large", "ERR_BUFFER_TOO_LARGE"].includes(Object(error).code)) return tooLarge;
    return { status: 400, message: `The body is not an OTLP trace export: ${messageOf(error)}` };
  }
}

/** An ExportTraceServiceResponse. */
function success(type: string | undefined, rejected: number): Response {
  const writer = new BinaryWriter();
  if (rejected === 0) return respond(type, 200, {}, writer);
  writer.tag(1, WireType.LengthDelimited).fork();
  writer.tag(1, WireType.Varint).int64(rejected).tag(2, WireType.LengthDelimited).string(UNUSABLE).join();
  return respond(type, 200, { partialSuccess: { rejectedSpans: String(rejected), errorMessage: UNUSABLE } }, writer);
}

/** A google.rpc.Status. */
function failure(type: string | undefined, { status, message }: Refusal): Response {
  return respond(type, status, { message }, new BinaryWriter().tag(2, WireType.LengthDelimited).string(message));
}

/** Answers in the encoding of the request. */
function respond(type: string | undefined, status: number, json: object, protobuf: BinaryWriter): Response {
  const headers = {
    "content-type": type === PROTOBUF ? PROTOBUF : JSON_TYPE,
    ...(status === 405 && { allow: "POST" }),
  };
  return new Response(type === PROTOBUF ? protobuf.finish() : JSON.stringify(json), { status, headers });
}

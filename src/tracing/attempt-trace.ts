import type { ProtobufTraceSerializer } from "@opentelemetry/otlp-transformer";
import * as z from "zod";
import type { AttemptResult, Evidence, Span, TurnRecord } from "../model/attempt.ts";
import type { Usage } from "../model/turn.ts";
import { VERSION } from "../model/version.ts";
import { type Attributes, EVENTS, type SpanEvent, STATUS_ERROR } from "./otlp.ts";

export type ExportSpan = Parameters<typeof ProtobufTraceSerializer.serializeRequest>[0][number];

/** A stored attempt, with what is known of its run. */
export interface TracedAttempt {
  locator: string;
  runId: string;
  experimentId: string;
  evalId: string;
  attempt: number;
  agent?: string;
  model?: string;
  result: AttemptResult;
  evidence: Partial<Pick<Evidence, "outcome" | "turns" | "steps" | "judge">>;
  spans: Span[];
}

/** A span of the exported trace. `key` and `parent` are unique in the attempt, and become the ids. */
interface Node extends Pick<Span, "name" | "startTime" | "endTime" | "error" | "service"> {
  key: string;
  parent?: string;
  attributes: Attributes;
  events?: SpanEvent[];
}

const Events = z.array(z.object({ name: z.string(), time: z.number(), attributes: z.record(z.string(), z.unknown()) }));
const ROOT = "attempt";
const SCOPE = { name: "niceeval", version: VERSION };
const resources = new Map<string, ExportSpan["resource"]>();

/** An attempt as one trace: its phases, turns and judge calls, with the application's own spans under their turns. */
export function attemptTrace(attempt: TracedAttempt): ExportSpan[] {
  const { result, evidence } = attempt;
  const times = (timed: { startMs: number; durationMs: number }): Pick<Node, "startTime" | "endTime"> => ({
    startTime: result.startedAt + timed.startMs,
    endTime: result.startedAt + timed.startMs + timed.durationMs,
  });
  const nodes: Node[] = [
    rootNode(attempt),
    ...(evidence.steps ?? []).map((step, index) => ({
      key: `step ${index}`,
      parent: ROOT,
      name: step.name,
      ...times(step),
      error: step.failed ? "failed" : undefined,
      attributes: { "process.exit.code": step.exitCode },
    })),
    ...(evidence.turns ?? []).map((turn, index) => ({
      key: `turn ${index}`,
      parent: ROOT,
      name: `invoke_agent ${attempt.agent ?? ""}`.trim(),
      ...times(turn),
      error: turn.status === "failed" || turn.status === "unfinished" ? turn.status : undefined,
      attributes: { "gen_ai.agent.name": attempt.agent, ...turnAttributes(turn) },
    })),
    ...(evidence.judge ?? []).map((call, index) => ({
      key: `judge ${index}`,
      parent: ROOT,
      name: `judge ${call.name}`,
      ...times(call),
      attributes: { "gen_ai.operation.name": "chat", "gen_ai.request.model": call.model, ...tokens(call.usage) },
    })),
    ...applicationNodes(attempt.spans),
  ];
  // Ids come from the attempt, so that exporting it again makes the same trace and not a second one.
  const id = (key: string, digits: number): string =>
    Bun.CryptoHasher.hash("sha256", `${attempt.locator} ${result.startedAt} ${key}`, "hex").slice(0, digits);
  const traceId = id("trace", 32);
  return nodes.map((node) => exportSpan(node, (key) => ({ traceId, spanId: id(key, 16), traceFlags: 1 })));
}

function rootNode({ result, evidence, ...attempt }: TracedAttempt): Node {
  const endTime = result.startedAt + result.durationMs;
  return {
    key: ROOT,
    name: `eval ${attempt.evalId}`,
    startTime: result.startedAt,
    endTime,
    error: result.verdict === "failed" || result.verdict === "errored" ? (result.cause ?? result.verdict) : undefined,
    attributes: {
      "niceeval.locator": attempt.locator,
      "niceeval.run.id": attempt.runId,
      "niceeval.experiment.id": attempt.experimentId,
      "niceeval.eval.id": attempt.evalId,
      "niceeval.attempt": attempt.attempt,
      "niceeval.model": attempt.model,
      "niceeval.verdict": result.verdict,
      "niceeval.cost.usd": result.costUSD,
    },
    events: evidence.outcome?.assertions.map((assertion) => ({
      name: "gen_ai.evaluation.result",
      time: endTime,
      attributes: {
        "gen_ai.evaluation.name": assertion.name,
        "gen_ai.evaluation.score.value": assertion.score,
        "gen_ai.evaluation.score.label": assertion.outcome,
        "gen_ai.evaluation.explanation": assertion.reason,
      },
    })),
  };
}

function turnAttributes({ input, events, usage, sessionId, status }: TurnRecord): Attributes {
  const parts = events.flatMap((event): object[] => {
    if (event.type === "message" && event.role === "assistant") return [{ type: "text", content: event.text }];
    if (event.type === "action.result")
      return [{ type: "tool_call_response", id: event.callId, response: event.output }];
    if (event.type !== "action.called") return [];
    return [{ type: "tool_call", id: event.callId, name: event.name, arguments: event.input }];
  });
  return {
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.conversation.id": sessionId,
    "gen_ai.response.model": usage?.model,
    "gen_ai.input.messages": JSON.stringify([{ role: "user", parts: [{ type: "text", content: input.text }] }]),
    "gen_ai.output.messages": JSON.stringify([{ role: "assistant", parts, finish_reason: status }]),
    ...tokens(usage),
  };
}

/** The conventions count cached tokens inside the input. */
function tokens(usage: Usage | undefined): Attributes {
  if (!usage) return {};
  return {
    "gen_ai.usage.input_tokens": usage.inputTokens + (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0),
    "gen_ai.usage.output_tokens": usage.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": usage.cacheReadTokens,
    "gen_ai.usage.cache_creation.input_tokens": usage.cacheWriteTokens,
  };
}

function applicationNodes(spans: Span[]): Node[] {
  const keys = new Set(spans.map((span) => span.traceId + span.spanId));
  return spans.map((span) => {
    const { [EVENTS]: events, ...attributes } = span.attributes;
    const parent = span.traceId + span.parentSpanId;
    return {
      ...span,
      key: span.traceId + span.spanId,
      parent: keys.has(parent) ? parent : `turn ${span.turn}`,
      events: Events.safeParse(events).data,
      attributes: {
        ...attributes,
        ...defined({
          "gen_ai.operation.name": span.operation,
          "gen_ai.request.model": attributes["gen_ai.request.model"] ?? span.model,
          "gen_ai.usage.input_tokens": span.inputTokens,
          "gen_ai.usage.output_tokens": span.outputTokens,
          "gen_ai.tool.name": span.toolName,
          "gen_ai.tool.call.id": span.toolCallId,
          "niceeval.inferred": span.inferred,
        }),
      },
    };
  });
}

function exportSpan(node: Node, contextOf: (key: string) => ReturnType<ExportSpan["spanContext"]>): ExportSpan {
  return {
    name: node.name,
    kind: 0,
    spanContext: () => contextOf(node.key),
    parentSpanContext: node.parent === undefined ? undefined : contextOf(node.parent),
    startTime: hrTime(node.startTime),
    endTime: hrTime(node.endTime),
    duration: hrTime(node.endTime - node.startTime),
    status: node.error === undefined ? { code: 0 } : { code: STATUS_ERROR, message: node.error },
    attributes: defined(node.attributes),
    events: (node.events ?? []).map(({ name, time, attributes }) => ({
      name,
      time: hrTime(time),
      attributes: defined(attributes),
    })),
    links: [],
    ended: true,
    resource: resourceOf(node.service ?? "niceeval"),
    instrumentationScope: SCOPE,
    droppedAttributesCount: 0,
    droppedEventsCount: 0,
    droppedLinksCount: 0,
  };
}

/** The serializer groups spans by the identity of their resource, and reads only its attributes. */
function resourceOf(service: string): ExportSpan["resource"] {
  const attributes: ExportSpan["attributes"] = { "service.name": service };
  return resources.getOrInsert(service, { attributes } as ExportSpan["resource"]);
}

function hrTime(ms: number): [number, number] {
  const microseconds = Math.round(ms * 1000);
  return [Math.floor(microseconds / 1e6), (microseconds % 1e6) * 1000];
}

function defined(attributes: Attributes): ExportSpan["attributes"] {
  const entries = Object.entries(attributes).filter(([, value]) => value !== undefined && value !== null);
  return Object.fromEntries(entries) as ExportSpan["attributes"];
}

import * as z from "zod";
import type { Span } from "../model/attempt.ts";
import { definitionCheck } from "../model/definition.ts";
import { UserError } from "../model/errors.ts";
import type { MessageEvent } from "../model/events.ts";
import type { GatewayOptions } from "../model/gateway.ts";
import type { Ingredients } from "../model/hash.ts";
import type { AttemptContext } from "../model/hooks.ts";
import { callable, keyEnvField, strict } from "../model/parse.ts";
import { EvidenceCoverage, type Turn, type TurnInput } from "../model/turn.ts";
import type { Price } from "../model/usage.ts";
import type { Route } from "../protocol/calls/gateway.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { registerEmbeddedSecrets, registerSecret } from "../secrets/mask.ts";

/** What an adapter remembers about one conversation. */
export interface AgentSession {
  /** The application's own id for this conversation, once captured. */
  readonly id: string | undefined;
  /** Remembers the application's id for the next send. `undefined` is ignored. */
  capture(id: string | undefined): void;
  /** This conversation's messages so far, without the one being sent. */
  history(): Pick<MessageEvent, "role" | "text">[];
  /** Yours to fill. It lasts as long as the conversation. */
  readonly state: Record<string, unknown>;
  /** Keeps one value, such as a paused stream, until `take`. */
  hold(value: unknown): void;
  /** Returns what was held, and clears it. */
  take<T = unknown>(): T | undefined;
}

/** Where the application sends this turn's spans. */
export interface Telemetry {
  /** The full OTLP/HTTP traces URL. */
  endpoint: string;
  /** A fresh `traceparent`, to forward with the request. */
  headers: Record<string, string>;
  /** The same, as `OTEL_*` and `TRACEPARENT` variables for a child process. */
  env: Record<string, string>;
}

export interface AgentContext extends AttemptContext {
  /** The experiment's `reasoningEffort`. */
  readonly reasoningEffort: string | undefined;
  readonly session: AgentSession;
  /** Live when the eval or the experiment declares a sandbox. */
  readonly sandbox: Sandbox;
  /** Present when the agent declares `tracing` or the config sets `telemetry`. */
  readonly telemetry: Telemetry | undefined;
  /** @internal The config's prices, for a turn that uses several models. */
  readonly pricing?: Record<string, Price> | undefined;
  /** @internal Set by an adapter that can say what its agent had done when the send threw or was aborted. */
  unfinished?: () => Pick<Turn, "events" | "usage">;
}

/** What is deployed. Results are reused only while it stays the same. */
export type AgentVersion = string | (() => string | Promise<string>);

export interface AgentDefinition {
  name: string;
  /** Sends one input and returns one turn. */
  send(input: TurnInput, ctx: AgentContext): Turn | Promise<Turn>;
  /** What is deployed. With it, results are carried into later runs until it changes. */
  version?: AgentVersion;
  /** Which evidence the turns hold in full. `notCalledTool` and its like need `complete`. */
  evidenceCoverage?: EvidenceCoverage;
  /** Runs once per attempt, before the test. */
  setup?(sandbox: Sandbox, ctx: AttemptContext): unknown;
  /** Runs once per attempt, whatever happened. */
  teardown?(sandbox: Sandbox, ctx: AttemptContext): unknown;
  /** Starts the OTLP receiver, and gives each send `ctx.telemetry`. */
  tracing?: boolean | { protocol?: "http/protobuf" | "http/json" };
  /** Sends its model calls through the gateway, which records, prices and budgets them. It gives hooks and sends `ctx.gateway`. */
  gateway?: boolean | GatewayOptions;
  /** Fills in a span's GenAI fields, in place of the built-in rules. Return null to drop the span. */
  spanMapper?(span: Span): Partial<Span> | null | undefined;
}

export interface Agent extends AgentDefinition {
  readonly kind: "agent" | "sandbox-agent";
  /** @internal A built-in's options that can change its answers, for the fingerprint. Never a key. */
  ingredients?(): Ingredients | Promise<Ingredients>;
  /** @internal Where a coding agent's model is served. Undefined when the gateway cannot carry its sign-in. */
  upstreams?(model: string | undefined): Promise<Route["upstreams"] | undefined>;
}

/** For an adapter that reports everything its agent does. */
export const completeEvidenceCoverage: Readonly<Required<EvidenceCoverage>> = Object.freeze({
  events: "complete",
  actions: "complete",
  messages: "complete",
  usage: "complete",
  status: "complete",
  data: "complete",
});

export const versionSchema = (): z.ZodType<unknown> =>
  z.union([z.string().min(1), callable], "expected a string or a function");

export const urlSchema = z.lazy(() =>
  z.url({ protocol: /^https?$/, error: "expected a full URL, such as http://127.0.0.1:3000/chat" }),
);

/** `true` is checked as `{}`, since a union would hide which field is wrong. */
const gatewaySchema = (): z.ZodType =>
  z.preprocess(
    (value) => (typeof value === "boolean" ? {} : value),
    strict({
      upstream: urlSchema.optional(),
      apiKeyEnv: keyEnvField,
      reuse: z.boolean().optional(),
      port: z.int().min(1).max(65535).optional(),
      token: z
        .string()
        .regex(/^[!-~]{16,}$/, "expected at least 16 characters, with no space")
        .optional(),
    })
      .refine(({ upstream, apiKeyEnv }) => upstream || !apiKeyEnv, "apiKeyEnv needs the upstream that its key is for")
      .refine(({ port, token }) => !port === !token, "port and token go together"),
  );

const aFunction = (): z.ZodType => callable;

const REQUIRED = { name: () => z.string().min(1), send: aFunction };
const OPTIONAL = {
  version: versionSchema,
  evidenceCoverage: () => strict(EvidenceCoverage.shape),
  setup: aFunction,
  teardown: aFunction,
  tracing: () => z.union([z.boolean(), strict({ protocol: z.enum(["http/protobuf", "http/json"]).optional() })]),
  spanMapper: aFunction,
  gateway: gatewaySchema,
  // These come along when one agent is spread into another.
  kind: () => z.string(),
  ingredients: aFunction,
  upstreams: aFunction,
};

const check = definitionCheck(OPTIONAL, REQUIRED);

/** An instance of a class may have fields of its own, and its methods need their `this`. */
function checked(definition: AgentDefinition, caller: string): AgentDefinition {
  let fields: unknown = definition;
  if (definition instanceof Object && definition.constructor !== Object) {
    const members = Object.keys({ ...REQUIRED, ...OPTIONAL }).map((key) => [key, Reflect.get(definition, key)]);
    fields = Object.fromEntries(members.map(([key, value]) => [key, value?.bind?.(definition) ?? value]));
  }
  check(fields, caller);
  const { gateway } = fields as AgentDefinition;
  if (typeof gateway === "object") {
    registerSecret("gateway.token", gateway.token);
    if (gateway.upstream) registerEmbeddedSecrets("upstream", gateway.upstream);
  }
  return fields as AgentDefinition;
}

/**
 * Says how to reach an agent.
 *
 * @example
 * export default defineAgent({
 *   name: "echo",
 *   send: ({ text }) => ({ status: "completed", events: [{ type: "message", role: "assistant", text }] }),
 * });
 */
export function defineAgent(definition: AgentDefinition): Agent {
  return { ...checked(definition, "defineAgent"), kind: "agent" };
}

/** Like `defineAgent`, for an agent that works inside `ctx.sandbox`. */
export function defineSandboxAgent(definition: AgentDefinition): Agent {
  return { ...checked(definition, "defineSandboxAgent"), kind: "sandbox-agent" };
}

/** The value of an environment variable, or an error that says how to set it. */
export function requireEnv(name: string): string {
  const value = process.env[name];
  if (value) return value;
  throw new UserError(`The environment variable ${name} is not set.`, {
    code: "missing-env",
    fix: `Export it, or add a line ${name}=… to the .env file in the project root.`,
  });
}

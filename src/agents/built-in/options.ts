import * as z from "zod";
import { contentHash } from "../../model/hash.ts";
import { callable } from "../../model/parse.ts";
import { mask } from "../../secrets/mask.ts";
import { toJson } from "../../text/json.ts";
import { type AgentContext, type AgentDefinition, type AgentVersion, versionSchema } from "../agent.ts";

/** What every built-in adapter takes. */
export interface BuiltInOptions {
  /** The agent's name in reports. */
  name?: string;
  /** What is deployed. With it, results are carried into later runs until it changes. */
  version?: AgentVersion;
  /** Starts the OTLP receiver, and sends the trace context with each turn. */
  tracing?: AgentDefinition["tracing"];
  /** Sends the application's model calls through the gateway, which sees its tool calls and its cost. */
  gateway?: AgentDefinition["gateway"];
  /** Which evidence your agent's answers hold in full, where you know better than the adapter's default. */
  evidenceCoverage?: AgentDefinition["evidenceCoverage"];
}

/** A value, or a function that works it out for each send. */
export type PerSend<T> = T | ((ctx: AgentContext) => T | Promise<T>);

/** `defineAgent` checks the last three. */
export const builtInShape = {
  name: z.string().min(1).optional(),
  version: versionSchema().optional(),
  tracing: z.unknown().optional(),
  gateway: z.unknown().optional(),
  evidenceCoverage: z.unknown().optional(),
};

export const bodySchema = z.lazy(() =>
  z.union([callable, z.looseObject({})], "expected an object or a function").optional(),
);

export function forThisSend<T extends object>(
  option: PerSend<T> | undefined,
  ctx: AgentContext,
): T | Promise<T> | undefined {
  return typeof option === "function" ? option(ctx) : option;
}

/** Stands for options that may hold a key in the fingerprint. A function counts through the file that holds it. */
export function digest(option: unknown): string {
  return contentHash(mask(toJson(option)));
}

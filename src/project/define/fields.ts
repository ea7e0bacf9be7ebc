// A definition is a table of fields, which gives both its check and its type. The type does not mention zod, since a
// project may have another version of it.
import * as z from "zod";
import type { Agent } from "../../agents/agent.ts";
import type { FieldSchemas } from "../../model/definition.ts";
import { callable, countField, timeoutField } from "../../model/parse.ts";
import { isSandboxProvider, type SandboxProvider } from "../../sandbox/provider.ts";
import { type JudgeSettings, judgeSettingsSchema } from "../../scoring/judge/settings.ts";

export interface Field<Value> {
  /** @internal */
  readonly schema: () => z.ZodType;
  /** Never set: it only holds the type. */
  readonly value?: Value;
}

/** What a user may write for a table of fields. Each keeps its comment. */
export type Written<Table> = { [Name in keyof Table]?: Table[Name] extends Field<infer Value> ? Value : never };

export function field<Value>(schema: () => z.ZodType<Value | undefined>): Field<Value> {
  return { schema };
}

/** Any function. Its signature is only for the type. */
export function functionOf<Signature>(): z.ZodType<Signature> {
  return callable as z.ZodType as z.ZodType<Signature>;
}

export function schemasOf(table: Record<string, Field<unknown>>): FieldSchemas {
  return Object.fromEntries(Object.entries(table).map(([name, { schema }]) => [name, schema]));
}

// Fields that more than one definition has.

export const text = field(() => z.string());
export const toggle = field(() => z.boolean());
export const count = field(() => countField);
export const timeout = field(() => timeoutField);
export const grace = field(() =>
  z
    .number()
    .nonnegative()
    .max(2 ** 31 - 1),
);
export const globs = field<readonly string[]>(() => z.array(z.string().min(1)));
export const judge = field<JudgeSettings>(judgeSettingsSchema);
export const labels = field(() =>
  z.record(z.string(), z.union([z.string(), z.number(), z.boolean()], "expected text")),
);
export const sandbox = field(() =>
  z.custom<SandboxProvider>(isSandboxProvider, "expected a sandbox, such as localSandbox()"),
);
export const agent = field(() =>
  z.custom<Agent>(
    (value) => typeof (value as Agent)?.send === "function" && (value as Agent).kind !== undefined,
    "expected an agent, made by defineAgent() or a built-in such as httpAgent()",
  ),
);

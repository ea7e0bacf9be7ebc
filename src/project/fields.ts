// Fields that more than one definition has.
import * as z from "zod";
import type { Agent } from "../agents/agent.ts";
import { isSandboxProvider } from "../sandbox/provider.ts";

export const agentField = z
  .custom<Agent>(
    (value) => typeof (value as Agent)?.send === "function" && (value as Agent).kind !== undefined,
    "expected an agent, made by defineAgent() or a built-in such as httpAgent()",
  )
  .optional();

export const sandboxField = z.custom(isSandboxProvider, "expected a sandbox, such as localSandbox()").optional();

/** A timer holds at most 2³¹ − 1 ms, about 24 days. */
export const timeoutField = z
  .number()
  .positive()
  .max(2 ** 31 - 1)
  .optional();

export const countField = z.int().positive().optional();
export const inputsField = z.array(z.string().min(1)).optional();

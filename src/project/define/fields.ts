// Fields that more than one definition has.
import * as z from "zod";
import type { Agent } from "../../agents/agent.ts";
import { isSandboxProvider } from "../../sandbox/provider.ts";

export const agentField = z
  .custom<Agent>(
    (value) => typeof (value as Agent)?.send === "function" && (value as Agent).kind !== undefined,
    "expected an agent, made by defineAgent() or a built-in such as httpAgent()",
  )
  .optional();

export const sandboxField = z.custom(isSandboxProvider, "expected a sandbox, such as localSandbox()").optional();

export const inputsField = z.array(z.string().min(1)).optional();

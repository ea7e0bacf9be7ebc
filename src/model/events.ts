import * as z from "zod";

/** Names for tools that most agents have, so that one eval can check different agents. */
export const CanonicalTool = z.enum([
  "file_read",
  "file_write",
  "file_edit",
  "shell",
  "web_fetch",
  "web_search",
  "glob",
  "grep",
  "list_dir",
  "agent_task",
  "unknown",
]);
export type CanonicalTool = z.infer<typeof CanonicalTool>;

/** How a call ended. `rejected` means that a person refused it. */
export const ActionStatus = z.enum(["completed", "failed", "rejected"]);
export type ActionStatus = z.infer<typeof ActionStatus>;

const text = z.string();
const anything = z.unknown().optional();

/** A question or an approval that the agent is waiting on. */
export const InputRequest = z.object({
  id: text,
  /** The tool that needs approval. */
  action: text.optional(),
  /** That tool's input. */
  input: anything,
  prompt: text.optional(),
  options: z.array(z.object({ id: text, label: text.optional() })).optional(),
});
export type InputRequest = z.infer<typeof InputRequest>;

/** One thing that happened in a turn. */
export const AgentEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("message"), role: z.enum(["user", "assistant"]), text }),
  z.object({ type: z.literal("thinking"), text }),
  z.object({
    type: z.literal("action.called"),
    callId: text,
    name: text,
    input: anything,
    tool: CanonicalTool.optional(),
  }),
  z.object({ type: z.literal("action.result"), callId: text, output: anything, status: ActionStatus }),
  z.object({ type: z.literal("subagent.called"), callId: text, name: text }),
  z.object({ type: z.literal("subagent.completed"), callId: text, output: anything, status: ActionStatus }),
  z.object({ type: z.literal("input.requested"), request: InputRequest }),
  z.object({ type: z.literal("skill.loaded"), skill: text }),
  z.object({ type: z.literal("compaction"), reason: text.optional() }),
  z.object({ type: z.literal("error"), message: text }),
]);
export type AgentEvent = z.infer<typeof AgentEvent>;
export type EventType = AgentEvent["type"];
export type MessageEvent = Extract<AgentEvent, { type: "message" }>;

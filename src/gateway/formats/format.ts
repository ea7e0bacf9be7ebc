import type { WireFormatName } from "../../model/model-call.ts";
import type { RequestBody } from "../../model/packed-request.ts";
import type { Turn } from "../../model/turn.ts";

/** JSON that is only being rearranged. The format's `read` checks it afterwards. */
export type Loose = ReturnType<typeof JSON.parse>;

/** What an application told its model of a tool call. */
export interface ToolResult {
  callId: string;
  /** Gemini may give a call no id, and its client may then make one up. */
  name?: string;
  output: unknown;
  failed?: boolean;
}

/** All that the gateway needs to know of one model API. */
export interface WireFormat {
  name: WireFormatName;
  /** A tool's result has no field that says it failed, so a failure looks like a success. */
  hidesToolFailures?: true;
  /** The result that the same request would have had without streaming, and whether the stream reached its end. */
  assemble(frames: Loose[]): { result: unknown; finished: boolean };
  /** Whether a frame holds a piece of the answer, and does not just open the stream. */
  hasToken(frame: Loose): boolean;
  /** Throws a `ProviderFault` for a result that reports an error. */
  read(result: unknown): Pick<Turn, "events" | "usage">;
  /** The results in a request that can answer the model's latest calls. */
  toolResults(request: RequestBody): ToolResult[];
}

export function listOf(value: unknown): Loose[] {
  return Array.isArray(value) ? value.map(Object) : [];
}

/** Some servers give every answer's calls the same ids, so results from before the model last spoke are left out. */
export function sinceLast(role: string, messages: unknown): Loose[] {
  const all = listOf(messages);
  return all.slice(all.findLastIndex((message) => message.role === role) + 1);
}

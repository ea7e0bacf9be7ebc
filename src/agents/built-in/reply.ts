import { UserError } from "../../model/errors.ts";
import type { Turn } from "../../model/turn.ts";
import { clip } from "../../secrets/mask.ts";
import { toJson } from "../../text/json.ts";
import type { BuiltInOptions } from "./options.ts";

/** The turn of an agent that shows only its answer, and so proves nothing about its tool calls. */
export function replyTurn(text: string, { evidenceCoverage }: BuiltInOptions): Turn {
  return {
    status: "completed",
    events: [{ type: "message", role: "assistant", text }],
    evidenceCoverage: { actions: "unavailable", ...evidenceCoverage },
  };
}

/** The runner checks the rest of a turn, and names the field that is wrong. */
export function looksLikeTurn(value: unknown): value is Turn {
  return typeof value === "object" && value !== null && "status" in value && "events" in value;
}

/** What a user's `parse` returned, as a turn. `source` is what it was given. */
export function parsedTurn(parsed: unknown, source: unknown, options: BuiltInOptions): Turn {
  if (typeof parsed === "string") return replyTurn(parsed, options);
  if (looksLikeTurn(parsed)) return parsed;
  throw new UserError(`The agent's parse returned ${clip(toJson(parsed), 200)} for ${clip(toJson(source), 500)}`, {
    fix: "Return the reply as a string, or a whole turn: { status, events }.",
  });
}

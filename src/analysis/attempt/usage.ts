import type { Usage } from "../../model/turn.ts";
import { addUsage } from "../../model/usage.ts";
import type { EvidenceState } from "../../store/read/evidence.ts";
import type { OpenAttempt } from "./open.ts";
import type { AttemptSummary } from "./summary.ts";

/** What one turn or judge call consumed. */
export interface UsageRow {
  name: string;
  model: string | null;
  durationMs: number;
  /** Null when it was not reported. */
  usage: Usage | null;
}

export interface UsageSide {
  rows: UsageRow[];
  /** Null unless every row is known. */
  total: Usage | null;
}

/** The data of `show @locator --usage`. */
export interface Consumption {
  summary: AttemptSummary;
  evidence: Record<"turns" | "judge", EvidenceState>;
  agent: UsageSide;
  judge: UsageSide;
}

function sideOf(rows: UsageRow[]): UsageSide {
  const known = rows.flatMap(({ usage }) => usage ?? []);
  return {
    rows,
    total: known.length > 0 && known.length === rows.length ? known.reduce((a, b) => addUsage(a, b)) : null,
  };
}

export function consumption({ read, summary }: OpenAttempt): Consumption {
  const turns = read("turns");
  const judge = read("judge");
  return {
    summary,
    evidence: { turns: turns.state, judge: judge.state },
    agent: sideOf(
      (turns.value ?? []).map(({ usage = null, durationMs }, turn) => ({
        name: `turn ${turn + 1}`,
        model: usage?.model ?? null,
        durationMs,
        usage,
      })),
    ),
    judge: sideOf(
      (judge.value ?? []).map(({ name, model, durationMs, usage = null }) => ({ name, model, durationMs, usage })),
    ),
  };
}

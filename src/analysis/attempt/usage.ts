import type { Usage } from "../../model/turn.ts";
import { addUsage } from "../../model/usage.ts";
import type { EvidenceState } from "../../store/read/evidence.ts";
import { modelCallsOf } from "./model-calls.ts";
import type { OpenAttempt } from "./open.ts";
import type { AttemptSummary } from "./summary.ts";

/** What one turn, model call or judge call consumed. */
export interface UsageRow {
  name: string;
  model: string | null;
  /** Absent for a model call that was reused. */
  durationMs?: number;
  firstTokenMs?: number;
  /** Its answer came from an earlier attempt. A model call's `usage` is then what it cost that one. */
  reused?: true;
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
  evidence: Record<"turns" | "judge" | "modelCalls", EvidenceState>;
  agent: UsageSide;
  /** The requests behind the agent's turns, where they went through the gateway. */
  modelCalls: UsageSide;
  judge: UsageSide;
}

function sideOf(rows: UsageRow[]): UsageSide {
  const known = rows.flatMap(({ usage }) => usage ?? []);
  return {
    rows,
    total: known.length > 0 && known.length === rows.length ? known.reduce((a, b) => addUsage(a, b)) : null,
  };
}

export function consumption(attempt: OpenAttempt): Consumption {
  const { read, summary } = attempt;
  const modelCalls = modelCallsOf(attempt);
  const turns = read("turns");
  const judge = read("judge");
  return {
    summary,
    evidence: { turns: turns.state, judge: judge.state, modelCalls: modelCalls.state },
    agent: sideOf(
      (turns.value ?? []).map(({ usage = null, durationMs }, turn) => ({
        name: `turn ${turn + 1}`,
        model: usage?.model ?? null,
        durationMs,
        usage,
      })),
    ),
    modelCalls: sideOf(
      (modelCalls.value ?? []).map(({ turn, model, usage = null, durationMs, firstTokenMs, reused }, index) => ({
        name: `call ${index + 1}${turn === undefined ? "" : `, turn ${turn + 1}`}`,
        model: usage?.model ?? model ?? null,
        durationMs,
        firstTokenMs,
        reused,
        usage,
      })),
    ),
    judge: sideOf(
      (judge.value ?? []).map(({ name, model, durationMs, usage = null, reused }) => ({
        name,
        model,
        durationMs,
        reused,
        usage,
      })),
    ),
  };
}

import type {
  AssertionRecord,
  AttemptError,
  Diagnostic,
  EvidenceKind,
  FileChange,
  LogLine,
} from "../../model/attempt.ts";
import type { Leftover } from "../../model/workspace.ts";
import type { EvidenceState } from "../../store/read/evidence.ts";
import { countEvents } from "../../store/read/journal.ts";
import type { RunInfo } from "../results.ts";
import { type CallItem, type ExecutionTurn, isCall, pairCalls } from "./execution.ts";
import { countArtifacts, leftoversOf } from "./files.ts";
import { fixPrompt } from "./fix-prompt.ts";
import type { OpenAttempt } from "./open.ts";
import { source } from "./source.ts";
import type { AttemptSummary } from "./summary.ts";

/** What the agent did, in brief. */
export interface Conduct {
  turns: number;
  /** The last turn's status, what it was sent, and its last message. */
  last: { status: ExecutionTurn["status"]; sent: string; reply: string | null } | null;
  calls: Pick<CallItem, "name" | "status">[];
  /** The last call that failed or error that the agent reported, or else the last call. */
  telling: CallItem | { type: "error"; message: string } | null;
}

/** The data of `show @locator`. */
export interface Diagnosis {
  summary: AttemptSummary;
  assertions: AssertionRecord[];
  error: AttemptError | null;
  diagnostics: Diagnostic[];
  /** A self-contained brief for a coding agent. */
  fixPrompt: string;
  skipReason: string | null;
  strict: boolean;
  /** The text of each line that holds an assertion or the error, by `path:line`. */
  sourceLines: Record<string, string>;
  run: RunInfo | null;
  /** The attempt that has since taken its place. */
  newer: AttemptSummary | null;
  evidence: Record<EvidenceKind | "source" | "spans" | "leftovers", EvidenceState>;
  conduct: Conduct;
  phases: { name: string; durationMs: number }[];
  changes: Omit<FileChange, "patch">[];
  leftovers: Leftover[];
  /** How many it has of each. */
  counts: Record<"modelCalls" | "artifacts", number>;
  logs: LogLine[];
}

function conductOf(turns: readonly ExecutionTurn[]): Conduct {
  const items = turns.flatMap((turn) => turn.items);
  const calls: Conduct["calls"] = [];
  for (const { name, status, resumed } of items.filter(isCall)) {
    const earlier = resumed && calls.findLast((call) => call.name === name && call.status === "pending");
    if (earlier) earlier.status = status;
    else calls.push({ name, status });
  }
  const faults = items.flatMap((item) =>
    item.type === "error" || (isCall(item) && item.status === "failed") ? item : [],
  );
  const last = turns.at(-1);
  const replies = last?.items.flatMap((item) =>
    item.type === "message" && item.role === "assistant" ? item.text : [],
  );
  return {
    turns: turns.length,
    last: last ? { status: last.status, sent: last.input.text, reply: replies?.at(-1) ?? null } : null,
    calls,
    telling: faults.at(-1) ?? items.findLast(isCall) ?? null,
  };
}

export function diagnosis(attempt: OpenAttempt): Diagnosis {
  const { store, locator, read, summary, run, newer } = attempt;
  const outcome = read("outcome");
  const recorded = read("turns");
  const steps = read("steps");
  const logs = read("logs");
  const diff = read("diff");
  const leftovers = leftoversOf(attempt);
  const { files, assertions, error, strict, evidence } = source(attempt);
  const turns = pairCalls(recorded.value ?? []);

  const linesOf = new Map(files.map(({ path, text }) => [path, text?.split(/\r?\n/)]));
  const sourceLines: Record<string, string> = {};
  for (const { file = "", line = 0 } of error ? [error, ...assertions] : assertions) {
    const text = linesOf.get(file)?.[line - 1];
    if (text !== undefined) sourceLines[`${file}:${line}`] = text;
  }

  const data: Diagnosis = {
    summary,
    assertions,
    error,
    diagnostics: outcome.value?.diagnostics ?? [],
    fixPrompt: "",
    skipReason: outcome.value?.skipReason ?? null,
    strict,
    sourceLines,
    run,
    newer,
    evidence: {
      ...evidence,
      turns: recorded.state,
      steps: steps.state,
      logs: logs.state,
      diff: diff.state,
      judge: read("judge").state,
      spans: read("spans").state,
      leftovers: leftovers.state,
    },
    conduct: conductOf(turns),
    phases: (steps.value ?? []).filter(({ kind }) => !kind).map(({ name, durationMs }) => ({ name, durationMs })),
    changes: (diff.value ?? []).map(({ patch: _, ...file }) => file),
    leftovers: leftovers.value ?? [],
    counts: {
      modelCalls: countEvents(store, locator, "model-call"),
      artifacts: countArtifacts(attempt),
    },
    logs: logs.value ?? [],
  };
  data.fixPrompt = fixPrompt(data, turns, files[0]);
  return data;
}

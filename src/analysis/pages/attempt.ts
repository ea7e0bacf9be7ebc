import type { AssertionRecord, FileChange } from "../../model/attempt.ts";
import { formatLocator } from "../../model/locator.ts";
import { slotsOfEval } from "../../store/read/slots.ts";
import { changes } from "../attempt/changes.ts";
import { type Diagnosis, diagnosis } from "../attempt/diagnosis.ts";
import { type Execution, type ExecutionTurn, execution } from "../attempt/execution.ts";
import { isDecisive } from "../attempt/missed.ts";
import type { OpenAttempt } from "../attempt/open.ts";
import { type SourceFile, source } from "../attempt/source.ts";
import type { AttemptSummary } from "../attempt/summary.ts";
import { type TimingNode, timing } from "../attempt/timing.ts";
import { type Consumption, consumption } from "../attempt/usage.ts";
import { outcomeOf } from "../outcome.ts";
import type { RunInfo } from "../results.ts";

export interface WeighedAssertion extends AssertionRecord {
  /** It kept the attempt from passing. */
  decisive: boolean;
}

/** All that `show @locator` and its flags give, in one document. */
export interface AttemptPage
  extends Omit<Diagnosis, "conduct" | "phases" | "run" | "sourceLines" | "evidence">,
    Pick<Consumption, "agent" | "judge"> {
  run: (Pick<RunInfo, "id" | "startedAt"> & { model?: string }) | null;
  evidence: Diagnosis["evidence"] & Execution["evidence"];
  assertions: WeighedAssertion[];
  modelCalls: Execution["modelCalls"];
  changes: FileChange[];
  files: SourceFile[];
  turns: ExecutionTurn[];
  nodes: TimingNode[];
  /** Every attempt at this eval in the same run, where it made several but not many. */
  siblings: Pick<AttemptSummary, "locator" | "attempt" | "verdict" | "outcome">[];
}

const MOST_SIBLINGS = 100;

export function attemptPage(attempt: OpenAttempt): AttemptPage {
  const { conduct: _conduct, phases: _phases, sourceLines: _sourceLines, ...diagnosed } = diagnosis(attempt);
  const { agent, judge } = consumption(attempt);
  const { turns, modelCalls, evidence } = execution(attempt);
  const { store, run, runKey, evalId } = attempt;
  const several = run && (run.slots !== undefined || run.config.attempts > 1) && run.config.attempts <= MOST_SIBLINGS;
  const siblings = runKey && several ? slotsOfEval(store, runKey, evalId).slice(0, MOST_SIBLINGS) : [];
  return {
    ...diagnosed,
    run: run && { id: run.id, startedAt: run.startedAt, model: run.config.model },
    assertions: diagnosed.assertions.map((each) => ({ ...each, decisive: isDecisive(each, diagnosed.strict) })),
    changes: changes(attempt).files,
    files: source(attempt).files,
    turns,
    modelCalls,
    evidence: { ...diagnosed.evidence, ...evidence },
    nodes: timing(attempt).nodes,
    agent,
    judge,
    siblings: siblings.map((slot) => ({
      locator: formatLocator(slot.locator),
      attempt: slot.attempt,
      verdict: slot.result.verdict,
      outcome: outcomeOf(slot.result),
    })),
  };
}

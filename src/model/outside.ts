// Whether an attempt that neither passed nor failed counts against its agent.
import type { AssertionRecord, AttemptError, AttemptResult, Evidence, TurnRecord, Verdict } from "./attempt.ts";

/** Every reason for which an attempt may say nothing of its agent. An error with any other cause is a miss. */
export const OUTSIDE = {
  key: "a key is missing or was refused",
  quota: "a quota is used up",
  "rate-limit": "a rate limit did not lift",
  outage: "a provider was down",
  connection: "no connection could be made",
  judge: "the judge gave no answer",
  sandbox: "the sandbox could not be made",
  setup: "something that the run needs is not set up",
  eval: "the eval has a slip",
  load: "the eval file did not load",
  stopped: "niceeval stopped or refused it",
  adapter: "the adapter marked its error as outside",
  skip: "the test skipped after a send",
} as const;
export type OutsideCause = keyof typeof OUTSIDE;

/** Error codes that no answer of an agent leads to. */
const BY_CODE = new Map<string | undefined, OutsideCause>([
  ["auth", "key"],
  ["missing-env", "key"],
  ["quota", "quota"],
  ["rate-limited", "rate-limit"],
  ["outage", "outage"],
  ["missing-prerequisite", "setup"],
  ["setup-failed", "setup"],
  ["syntax", "eval"],
  ["missing-await", "eval"],
  ["no-turn", "eval"],
  ["no-sandbox", "eval"],
  ["bad-argument", "eval"],
  ["budget-exhausted", "stopped"],
  ["unknown-cost", "stopped"],
  ["unsupported-task", "stopped"],
  ["replay-mismatch", "stopped"],
  ["refused", "stopped"],
  ["changed", "stopped"],
  ["internal", "stopped"],
]);

/** An agent that runs inside the process can end it or hold it, and then no turn may be on record. */
const FATAL_CODES: ReadonlySet<string | undefined> = new Set(["timeout", "crash"]);

export const NO_MESSAGE = "The agent left no message to judge.";
export const NO_CLAIMS = "The judge found no claims in the answer to check.";

/** It is unavailable because the agent gave it nothing to grade. */
export function lacksAnswer({ outcome, reason }: Pick<AssertionRecord, "outcome" | "reason">): boolean {
  return outcome === "unavailable" && (reason === NO_MESSAGE || reason === NO_CLAIMS);
}

export function failsAttempt({ outcome, severity }: AssertionRecord, strict: boolean): boolean {
  return outcome === "failed" && (strict || severity === "gate");
}

export interface Ending {
  outcome: Evidence["outcome"];
  turns: readonly Pick<TurnRecord, "status">[];
  /** From the result. It tells a replayed timeout from any other replay that could not be made. */
  agentTimedOut?: boolean;
  strict?: boolean;
}

/**
 * Why an attempt says nothing of its agent. Undefined for a pass, a miss, and a skip before any send. It reads only what
 * every store format holds.
 */
export function unknownCause({ outcome, turns, agentTimedOut, strict = false }: Ending): OutsideCause | undefined {
  const { assertions, error, skipReason } = outcome;
  const missed = assertions.some((made) => failsAttempt(made, strict) || (lacksAnswer(made) && !made.optional));
  if (missed || agentTimedOut) return undefined;
  if (!error) return skipReason !== undefined && turns.length > 0 ? "skip" : undefined;
  return error.outside ?? fromPhase(error) ?? fromGrading(error, assertions, turns) ?? fromTest(error, turns);
}

/** The fields of a result that say how it is counted. */
export function countingOf(
  ending: Ending,
  verdict: Verdict,
  isScoreEval: boolean,
): Pick<AttemptResult, "unknown" | "ungated" | "softMisses"> {
  const unknown = verdict === "errored" || verdict === "skipped" ? unknownCause(ending) : undefined;
  if (isScoreEval) return { unknown };
  const { assertions } = ending.outcome;
  const couldFail = ({ outcome, severity, threshold }: AssertionRecord): boolean =>
    outcome !== "unavailable" && (threshold ?? 0) > 0 && (severity === "gate" || ending.strict === true);
  return {
    unknown,
    ungated: (verdict === "passed" && !assertions.some(couldFail)) || undefined,
    softMisses: assertions.filter((made) => made.outcome === "failed" && made.severity === "soft").length || undefined,
  };
}

/** Before `agent.setup`, and outside the attempt's own phases, the agent has had no part. */
function fromPhase({ phase, code }: AttemptError): OutsideCause | undefined {
  if (phase.startsWith("sandbox.") || phase === "verify.create") return "sandbox";
  if (phase === "eval.load") return "load";
  if (phase.startsWith("experiment.")) return "setup";
  if (["plan", "schedule", "run", "queue"].includes(phase)) return "stopped";
  if (phase !== "eval.prepare" && phase !== "eval.setup") return undefined;
  return BY_CODE.get(code) ?? (code === "unreachable" ? "connection" : "eval");
}

/** The error that an unavailable assertion makes. */
function fromGrading(
  { message }: AttemptError,
  assertions: readonly AssertionRecord[],
  turns: Ending["turns"],
): OutsideCause | undefined {
  const blocker = assertions.find(
    ({ name, outcome }) => outcome === "unavailable" && message.startsWith(`${name} is unavailable`),
  );
  if (!blocker || lacksAnswer(blocker)) return undefined;
  if (/^(The|No) judge\b/.test(blocker.reason ?? "")) return "judge";
  // A turn that fails or runs out of time takes its evidence with it.
  return turns.some(({ status }) => status === "failed") ? undefined : "eval";
}

function fromTest({ phase, code }: AttemptError, turns: Ending["turns"]): OutsideCause | undefined {
  const beforeAnySend = turns.length === 0;
  // A test that fetches an address from a reply can also fail to connect, and that is the agent's doing.
  if (code === "unreachable")
    return beforeAnySend || turns.some(({ status }) => status === "unfinished") ? "connection" : undefined;
  return BY_CODE.get(code) ?? (beforeAnySend && phase !== "agent.setup" && !FATAL_CODES.has(code) ? "eval" : undefined);
}

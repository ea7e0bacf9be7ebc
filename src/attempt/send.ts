import type { AgentContext } from "../agents/agent.ts";
import type { TurnRecord } from "../model/attempt.ts";
import { UserError } from "../model/errors.ts";
import type { AgentEvent } from "../model/events.ts";
import { contentHash } from "../model/hash.ts";
import { parse } from "../model/parse.ts";
import { Turn, type TurnInput, type Usage } from "../model/turn.ts";
import { expectIdleTime } from "../platform/tuning.ts";
import type { Site } from "../project/call-site.ts";
import { priced, priceTable } from "../providers/cost.ts";
import type { SeenTurn } from "../scoring/scope.ts";
import type { Assertions } from "./assertions.ts";
import type { Attempt } from "./attempt.ts";
import type { Conversation } from "./conversation.ts";
import { recordedTurn } from "./replay.ts";
import { withRetries } from "./retry.ts";
import type { AttemptSandbox } from "./sandbox.ts";
import { snapshot } from "./snapshot.ts";
import { traceTurn } from "./telemetry.ts";

/** What the sessions of one test share. */
export interface Stage {
  readonly attempt: Attempt;
  readonly assertions: Assertions;
  readonly sandbox: AttemptSandbox;
  sessions: number;
}

/** Makes one turn and records it. Any fault on the way errors the attempt, whether or not the test catches it. */
export async function sendTurn(
  stage: Stage,
  conversation: Conversation,
  input: TurnInput,
  at: Site,
): Promise<SeenTurn> {
  const { attempt } = stage;
  attempt.requireUngraded("send()");
  attempt.signal.throwIfAborted();
  if (conversation.sending) {
    const fix = "Await each send. For conversations side by side, use t.newSession().";
    throw attempt.fail(
      new UserError("send() was called while the send before it was still running.", {
        code: "missing-await",
        fix,
        at: at(),
      }),
    );
  }
  const record: TurnRecord = {
    session: conversation.index,
    input: recordedInput(input),
    status: "unfinished",
    events: [],
    startMs: attempt.clock.now(),
    durationMs: 0,
  };
  const index = attempt.turnRecords.push(record) - 1;
  conversation.sending = true;
  try {
    if (attempt.plan.options.mode === "replay") replayInto(record, attempt, conversation);
    else await stage.sandbox.duringSend(() => callAgent(stage, conversation, input, record, index));
    attempt.signal.throwIfAborted();
  } catch (error) {
    throw attempt.signal.aborted ? attempt.signal.reason : attempt.fail(error, at());
  } finally {
    conversation.sending = false;
  }

  const events: AgentEvent[] = [{ type: "message", role: "user", text: input.text }, ...record.events];
  const turn: SeenTurn = { record, events, previous: conversation.turns.at(-1), statusChecked: false, at };
  conversation.turns.push(turn);
  attempt.turns.push(turn);
  return turn;
}

/** A file is recorded by its hash. */
function recordedInput({ text, data, files, responses }: TurnInput): TurnRecord["input"] {
  return {
    text,
    data: snapshot(data),
    files: files?.map(({ filename, mimeType, dataBase64 }) => ({ filename, mimeType, hash: contentHash(dataBase64) })),
    responses,
  };
}

function replayInto(record: TurnRecord, attempt: Attempt, conversation: Conversation): void {
  const recorded = recordedTurn(attempt.job, record, conversation.turns.length);
  Object.assign(record, snapshot(recorded), { startMs: record.startMs, traceId: undefined });
  conversation.capture(recorded.sessionId);
}

let firstSend = true;

/** Does what takes milliseconds while the first slow answer is awaited. */
function useTheWait(): void {
  expectIdleTime();
  void priceTable();
}

async function callAgent(
  { attempt, sandbox }: Stage,
  conversation: Conversation,
  input: TurnInput,
  record: TurnRecord,
  index: number,
): Promise<void> {
  const { agent, experiment, config, options } = attempt.plan;
  const traced = options.mode === "run" && (agent.tracing || config.telemetry);
  const trace = traced ? await traceTurn(attempt, index, sandbox.forAgent) : undefined;
  record.traceId = trace?.traceId;
  const ctx: AgentContext = Object.assign(attempt.context(), {
    reasoningEffort: experiment.reasoningEffort,
    session: conversation,
    sandbox: sandbox.forAgent,
    telemetry: trace?.telemetry,
    pricing: config.pricing,
  });

  async function charge(usage: Usage): Promise<void> {
    record.usage = await priced(usage, experiment.model, config.pricing);
    attempt.spent(record.usage);
  }
  /** What was paid for is kept, though the turn never ends. */
  function salvage(): Usage | undefined {
    const partial = record.status === "unfinished" ? ctx.unfinished?.() : undefined;
    ctx.unfinished = undefined;
    if (partial) record.events = snapshot(partial.events);
    return partial?.usage;
  }
  if (agent.kind === "sandbox-agent") attempt.onAbort.push(salvage);

  if (firstSend) setTimeout(() => record.status === "unfinished" && useTheWait(), 20).unref();
  firstSend = false;

  let returned: unknown;
  try {
    returned = await withRetries(attempt, (retries) => {
      record.startMs = attempt.clock.now();
      record.retries = retries || undefined;
      return agent.send(input, ctx);
    });
  } catch (error) {
    trace?.end(true);
    const usage = salvage();
    if (usage) await charge(usage);
    throw error;
  } finally {
    record.durationMs = attempt.clock.since(record.startMs);
    trace?.end(false);
  }

  const turn = parse(Turn, returned, `The adapter "${agent.name}" returned a malformed turn`, MALFORMED);
  const [first] = turn.events;
  // The runner records the user's message itself.
  if (first?.type === "message" && first.role === "user" && first.text === input.text) turn.events.shift();
  if (turn.usage) await charge(turn.usage);
  record.events = turn.events.map((event) => (event.type === "message" ? event : snapshot(event)));
  record.data = snapshot(turn.data);
  record.coverage = turn.evidenceCoverage
    ? { ...agent.evidenceCoverage, ...turn.evidenceCoverage }
    : agent.evidenceCoverage;
  record.sessionId = conversation.id;
  record.status = turn.status;
}

const MALFORMED = {
  code: "malformed-turn",
  fix: 'Return { status: "completed", events: [{ type: "message", role: "assistant", text }] }.',
};

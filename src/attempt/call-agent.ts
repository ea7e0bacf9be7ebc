import type { AgentContext } from "../agents/agent.ts";
import type { TurnRecord } from "../model/attempt.ts";
import { OutsideError, UserError } from "../model/errors.ts";
import type { GatewayAccess } from "../model/gateway.ts";
import { parse } from "../model/parse.ts";
import { type EvidenceCoverage, Turn, type TurnInput, type Usage } from "../model/turn.ts";
import { checkIn } from "../platform/event-loop.ts";
import { compileAsUsual } from "../platform/tuning.ts";
import { faultOf } from "../project/fault.ts";
import { priced, priceTable } from "../providers/cost.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { formatDuration } from "../text/format.ts";
import type { Attempt } from "./attempt.ts";
import type { Conversation } from "./conversation.ts";
import { withRetries } from "./retry.ts";
import { withProviderFault } from "./sdk-fault.ts";
import { snapshot } from "./snapshot.ts";
import { type TurnTrace, traceTurn } from "./telemetry.ts";

const MALFORMED = {
  code: "malformed-turn",
  fix: 'Return { status: "completed", events: [{ type: "message", role: "assistant", text }] }.',
};

/** A call that ends with one of these was turned away before it could cost anything. */
const FREE_REFUSALS: ReadonlySet<string | undefined> = new Set([
  "auth",
  "quota",
  "rate-limited",
  "unreachable",
  "missing-env",
]);

/** An adapter that marks a fault as outside may have made paid calls before it. */
const wasFree = (error: unknown): boolean => !(error instanceof OutsideError) && FREE_REFUSALS.has(faultOf(error).code);

const CUT_SHORT: EvidenceCoverage = { events: "partial", actions: "partial", messages: "partial", usage: "partial" };
const OUT_OF_TIME = Symbol("out of time");

let firstSend = true;

/** Compiling and loading the price table are free while the first slow answer is awaited. */
function warmUp(): void {
  compileAsUsual();
  void priceTable();
}

function historyIgnored({ plan }: Attempt): UserError {
  return new UserError(`The adapter "${plan.agent.name}" did not give its agent the session's earlier messages.`, {
    code: "history-ignored",
    outside: "eval",
    fix: "Have it send ctx.session.history() with the message. If the agent keeps its own history, send each message instead.",
  });
}

/** One send to a live agent. It fills in the turn's record, and reports the turn and its cost once, however it ends. */
export class AgentCall {
  /** Aborted with the attempt, or when the agent's own time for this send is up. */
  readonly signal: AbortSignal;
  private readonly timeUp: AbortController | undefined;
  private ctx: AgentContext | undefined;
  private stopwatch: ReturnType<Attempt["clock"]["stopwatch"]> | undefined;
  /** The send may cost money, and that has not been reported. */
  private owesSpend = false;
  /** What an agent had used by the time it was cut off. It has no price yet. */
  private salvaged: Usage | undefined;
  private reported = false;

  constructor(
    private readonly attempt: Attempt,
    private readonly conversation: Conversation,
    private readonly record: TurnRecord,
    private readonly index: number,
    private readonly timeoutMs: number | undefined,
  ) {
    this.timeUp = timeoutMs === undefined ? undefined : new AbortController();
    this.signal = this.timeUp ? AbortSignal.any([attempt.signal, this.timeUp.signal]) : attempt.signal;
    attempt.openCalls.add(this);
  }

  async run(input: TurnInput, sandbox: Sandbox): Promise<void> {
    const { attempt, record, index } = this;
    const { agent, config, options } = attempt.plan;
    try {
      const traced = options.mode === "run" && (agent.tracing || config.telemetry);
      const trace = traced ? await traceTurn(attempt, index, sandbox) : undefined;
      record.traceId = trace?.traceId;
      const send = (gateway?: GatewayAccess): Promise<void> => this.answer(input, sandbox, trace, gateway);
      await (attempt.gateway ? attempt.gateway.duringSend(record, index, send) : send());
      this.report();
    } catch (error) {
      // An aborted attempt ends its open calls itself, once the gateway has said what they used.
      if (!attempt.signal.aborted) await this.endUnanswered(attempt.errorOf(error), wasFree(error));
      throw error;
    }
  }

  /** Notes how far the agent had got. It is called at the abort, before the adapter can let go of that. */
  cutOff(): void {
    const { ctx, record } = this;
    if (record.status !== "unfinished") return;
    this.stopClock();
    const partial = ctx?.unfinished?.();
    if (!ctx || !partial) return;
    ctx.unfinished = undefined;
    record.events = snapshot(partial.events);
    this.salvaged = partial.usage;
  }

  async endUnanswered(error: TurnRecord["error"], free = false): Promise<void> {
    this.cutOff();
    if (this.salvaged) this.record.usage ??= await this.priced(this.salvaged);
    if (this.record.status === "unfinished") this.record.error = error;
    this.report(free);
  }

  private async answer(input: TurnInput, sandbox: Sandbox, trace?: TurnTrace, gateway?: GatewayAccess): Promise<void> {
    const { attempt, record, conversation } = this;
    const { agent, experiment, config } = attempt.plan;
    const ctx: AgentContext = Object.assign(attempt.context(this.signal, gateway), {
      reasoningEffort: experiment.reasoningEffort,
      session: conversation,
      sandbox,
      telemetry: trace?.telemetry,
      pricing: config.pricing,
    });
    this.ctx = ctx;
    if (firstSend) setTimeout(() => record.status === "unfinished" && warmUp(), 20).unref();
    firstSend = false;

    let returned: unknown;
    try {
      // However far the supervisor lags, a crash then loses no more than one answer of a conversation.
      const storing = attempt.supervisor.answersStored();
      if (storing) await attempt.clock.paused(storing).then(() => this.signal.throwIfAborted());
      if (!gateway && attempt.job.budgeted) await attempt.admit("agent");
      this.owesSpend = !gateway;
      returned = await withRetries(attempt, (retries) => {
        checkIn(attempt);
        record.startMs = attempt.clock.now();
        record.retries = retries || undefined;
        this.stopwatch = attempt.clock.stopwatch(record.startMs);
        return this.timeUp ? this.withinLimit(this.timeUp, () => agent.send(input, ctx)) : agent.send(input, ctx);
      });
    } catch (error) {
      throw withProviderFault(error);
    } finally {
      checkIn(attempt);
      this.stopClock();
      trace?.end(returned === undefined || returned === OUT_OF_TIME);
    }
    if (this.reported) return;

    if (returned === OUT_OF_TIME) {
      if (this.salvaged) record.usage = await this.priced(this.salvaged);
      const message = `The agent was stopped after ${formatDuration(this.timeoutMs ?? 0)}.`;
      record.events.push({ type: "error", message });
      Object.assign(record, { status: "failed", timedOut: true, coverage: CUT_SHORT, sessionId: conversation.id });
      return;
    }
    const turn = parse(Turn, returned, `The adapter "${agent.name}" returned a malformed turn`, MALFORMED);
    const [first] = turn.events;
    // The runner records the user's message itself.
    if (first?.type === "message" && first.role === "user" && first.text === input.text) turn.events.shift();
    record.events = turn.events.map((event) => (event.type === "message" ? event : snapshot(event)));
    record.data = snapshot(turn.data);
    record.coverage = turn.evidenceCoverage
      ? { ...agent.evidenceCoverage, ...turn.evidenceCoverage }
      : agent.evidenceCoverage;
    record.sessionId = conversation.id;
    this.salvaged = turn.usage;
    if (turn.usage) record.usage = await this.priced(turn.usage);
    if (conversation.hasUnreadHistory && attempt.plan.options.mode === "run") throw historyIgnored(attempt);
    record.status = turn.status;
  }

  private withinLimit(timeUp: AbortController, send: () => unknown): Promise<unknown> {
    const limit = this.timeoutMs ?? 0;
    let timer: Timer | undefined;
    return new Promise((resolve, reject) => {
      const check = (): void => {
        checkIn(undefined);
        const { durationMs = 0, doubtMs = 0 } = this.stopwatch?.() ?? {};
        const left = limit - durationMs + doubtMs;
        if (left > 0) timer = setTimeout(check, left).unref();
        else if (!this.signal.aborted) {
          this.cutOff();
          resolve(OUT_OF_TIME);
          timeUp.abort(new UserError(`The agent's time of ${formatDuration(limit)} is up.`, { code: "timeout" }));
        }
      };
      timer = setTimeout(check, limit).unref();
      Promise.resolve(send()).then(resolve, reject);
    }).finally(() => clearTimeout(timer));
  }

  private stopClock(): void {
    if (!this.stopwatch) return;
    const { durationMs, doubtMs } = this.stopwatch();
    this.stopwatch = undefined;
    this.record.durationMs = durationMs;
    if (doubtMs > 0) this.record.doubtMs = doubtMs;
  }

  private priced(usage: Usage): Promise<Usage> {
    const { experiment, config } = this.attempt.plan;
    return priced(usage, experiment.model, config.pricing);
  }

  private report(free = false): void {
    const { attempt, record, index } = this;
    if (this.reported) return;
    this.reported = true;
    attempt.openCalls.delete(this);
    attempt.emit({ type: "turn", index, turn: record });
    if (!this.owesSpend) return;
    const cutOff = record.status === "unfinished" || record.timedOut;
    attempt.spent("agent", record.usage, free ? "refused" : cutOff ? "failed" : "answered");
  }
}

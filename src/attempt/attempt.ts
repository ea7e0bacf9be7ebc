import type { Agent } from "../agents/agent.ts";
import type { AttemptError, Diagnostic, FileChange, JudgeCall, LogLine, Step, TurnRecord } from "../model/attempt.ts";
import { messageOf, type SourceLocation, UserError } from "../model/errors.ts";
import type { AttemptContext, DiagnosticInput, Flags } from "../model/hooks.ts";
import type { OutsideCause } from "../model/outside.ts";
import type { Usage } from "../model/turn.ts";
import { addCosts } from "../model/usage.ts";
import { checkIn, type HeldTotals, type Holder } from "../platform/event-loop.ts";
import { projectPath, type Site } from "../project/call-site.ts";
import type { Config } from "../project/define/config.ts";
import type { Eval } from "../project/define/eval.ts";
import type { Experiment } from "../project/define/experiment.ts";
import { faultOf } from "../project/fault.ts";
import type { AttemptScope } from "../project/scope.ts";
import type { AttemptEvent, Payee } from "../protocol/attempt-events.ts";
import type { Ask } from "../protocol/caller.ts";
import type { AttemptOptions, FromExecutor, Job, SupervisorCalls } from "../protocol/messages.ts";
import type { SandboxProvider } from "../sandbox/provider.ts";
import { written } from "../scoring/finding.ts";
import type { JudgeLayers } from "../scoring/judge/settings.ts";
import type { SeenTurn } from "../scoring/scope.ts";
import { clip } from "../secrets/mask.ts";
import { formatDuration } from "../text/format.ts";
import type { AgentCall } from "./call-agent.ts";
import { Clock } from "./clock.ts";
import type { AttemptGateway } from "./gateway-seam.ts";
import { checkedDiagnostic, NO_FLAGS, tearDownWithin, teardownSignal } from "./hooks.ts";
import { takePlace } from "./places.ts";
import { type AttemptState, nextState, RUNNING, type Transition } from "./state.ts";

/** An eval and an experiment, and what they come to together. */
export interface AttemptPlan {
  definition: Eval;
  /** Both absolute. */
  evalFile: string;
  experimentFile: string;
  experiment: Experiment;
  config: Config;
  agent: Agent;
  sandbox: SandboxProvider | undefined;
  /** The eval's, the experiment's and the config's settings. */
  judge: JudgeLayers;
  options: AttemptOptions;
  /** For a pinned agent: what its pin comes to as an attempt ends. It never rejects. */
  seen(job: Job): Promise<Record<string, string>>;
}

/** An attempt's line to the supervisor. */
export interface Supervisor {
  /** Reports one of its own events. */
  emit(event: AttemptEvent): void;
  /** Settles once its answers so far are in the store. Undefined if none of them came from a server. */
  answersStored(): Promise<unknown> | undefined;
  tell(message: FromExecutor): void;
  ask: Ask<SupervisorCalls>;
}

/** Thrown to end a test early, and given as the abort reason once its attempt is over. It is never an error in itself. */
export class Stopped extends Error {
  override name = "Stopped";
}

const OVER = new Stopped("The attempt is over.");
const MAX_LOG = 1024 * 1024;
const warned = new Set<string>();

/** The state of one running attempt. Everything that it does is recorded here. */
export class Attempt implements AttemptScope, Holder {
  readonly clock: Clock = new Clock(this);
  /** In the order they were sent. A send that is still running has the status `unfinished`. */
  readonly turnRecords: TurnRecord[] = [];
  /** In the order they finished. */
  readonly turns: SeenTurn[] = [];
  readonly steps: Step[] = [];
  readonly logs: LogLine[] = [];
  readonly diagnostics: Diagnostic[] = [];
  readonly judgeCalls: JudgeCall[] = [];
  /** Work that the test must await before it ends. */
  readonly running = new Set<{ what: string; at: Site }>();
  /** Sends whose turn has not been reported. */
  readonly openCalls = new Set<AgentCall>();
  /** For each request to the judge that is under way, what reports it as cut off. */
  readonly openJudgeCalls = new Set<() => void>();
  /** Cheaper than listeners on `signal`, which matters to what runs for every send. */
  readonly onAbort: (() => void)[] = [];
  diff: FileChange[] | undefined;
  files: Record<string, string> | undefined;
  error: AttemptError | undefined;
  skipReason: string | undefined;
  timedOut = false;
  agentTimedOut = false;
  cancelled = false;
  /** What its sends have cost, even where one was refused and has no usage. Null once that is not known. */
  paidUSD: number | null = 0;
  leftWorkPending = false;
  isUnconfirmed = false;
  /** The test has read something that the agent gave, so what it does from then on may be the agent's doing. */
  answerRead = false;
  gateway: AttemptGateway | undefined;
  phaseName = "eval.run";
  heldBefore: HeldTotals | undefined;

  private readonly controller = new AbortController();
  /** Aborted on a timeout, on Ctrl-C, and when the attempt is over. */
  readonly signal: AbortSignal = this.controller.signal;
  /** `signal`, except during a teardown, which has one of its own. */
  phaseSignal: AbortSignal = this.signal;
  private logged = 0;
  private state: AttemptState = RUNNING;

  constructor(
    readonly job: Job,
    readonly plan: AttemptPlan,
    readonly supervisor: Supervisor,
  ) {}

  get evalFile(): string {
    return this.plan.evalFile;
  }

  get flags(): Flags {
    return this.plan.experiment.flags ?? NO_FLAGS;
  }

  /** Nothing that it does from now on is part of its verdict. */
  get graded(): boolean {
    return this.state.name !== "running";
  }

  private get closed(): boolean {
    return this.graded && this.state.name !== "tearingDown";
  }

  move(transition: Transition): void {
    const before = this.state;
    this.state = nextState(before, transition);
    if (this.state !== before && this.state.name === "overturned")
      this.emit({ type: "overturned", fault: this.state.fault });
  }

  /** The `ctx` for a hook that starts now. */
  context(signal = this.phaseSignal, gateway = this.gateway?.access): AttemptContext {
    const { experimentId, evalId, attempt } = this.job;
    return {
      signal,
      model: this.plan.experiment.model,
      flags: this.flags,
      experimentId,
      evalId,
      attempt,
      gateway,
      log: (text) => this.log(text),
      progress: ({ message }) => this.progress(message),
      diagnostic: (diagnostic) => this.diagnostic(diagnostic),
    };
  }

  /** Runs a timed phase. It rejects as soon as the attempt is aborted, whether or not `work` takes notice. */
  async phase<T>(name: string, work: () => T | Promise<T>): Promise<T> {
    this.signal.throwIfAborted();
    const outerName = this.phaseName;
    const step: Step = { name, startMs: this.clock.now(), durationMs: 0 };
    this.steps.push(step);
    this.phaseName = name;
    try {
      return await new Promise<T>((resolve, reject) => {
        this.onAbort.push(() => reject(this.signal.reason));
        Promise.resolve(work()).then(resolve, reject);
      });
    } catch (error) {
      this.fail(error);
      throw error;
    } finally {
      checkIn(this);
      step.durationMs = this.clock.since(step.startMs);
      if (this.error?.phase === name) step.failed = true;
      this.phaseName = outerName;
    }
  }

  /** Runs a teardown, even after an abort. A failure is a diagnostic, and leaves the verdict alone. */
  async teardown(name: string, work: (ctx: AttemptContext) => unknown): Promise<void> {
    const step: Step = { name, startMs: this.clock.now(), durationMs: 0 };
    this.steps.push(step);
    this.phaseName = name;
    try {
      await this.clock.paused(
        tearDownWithin((signal) => {
          this.phaseSignal = signal;
          return work(this.context());
        }),
      );
    } catch (error) {
      step.failed = true;
      this.diagnostic({
        code: "teardown-failed",
        level: "warning",
        message: `${name} failed: ${clip(messageOf(error), 2000)}`,
      });
    }
    checkIn(this);
    this.phaseSignal = this.signal;
    step.durationMs = this.clock.since(step.startMs);
  }

  /** Makes the verdict `errored` even if the test catches the error, which is returned for throwing. The first one counts. */
  fail<Thrown>(error: Thrown, at?: SourceLocation): Thrown {
    if (this.error || this.graded || error instanceof Stopped) return error;
    this.error = this.errorOf(error, at);
    return error;
  }

  /** What was thrown, as it is stored. */
  errorOf(error: unknown, at?: SourceLocation): AttemptError {
    const fault = faultOf(error);
    const outside = error instanceof UserError ? error.outside : undefined;
    return { phase: this.phaseName, ...fault, outside, ...(fault.file ? undefined : at) };
  }

  /** Notes `work` as something that the test must await. `what` names it in the error if the test does not. */
  track<T>(what: string, at: Site, work: Promise<T>): Promise<T> {
    const entry = { what, at };
    const settle = (): boolean => this.running.delete(entry);
    this.running.add(entry);
    work.then(settle, settle);
    return work;
  }

  abort(reason: unknown = OVER): void {
    if (this.signal.aborted) return;
    for (const call of this.openCalls) call.cutOff();
    this.controller.abort(reason);
    for (const callback of this.onAbort) callback();
  }

  timeOut(): void {
    if (this.signal.aborted || this.graded) return;
    const sending = this.turnRecords.some(({ status }) => status === "unfinished");
    this.timedOut = !this.error;
    this.agentTimedOut = sending && this.timedOut;
    const message = `Timed out after ${formatDuration(this.job.timeoutMs)}${sending ? " while the agent was working" : ""}.`;
    const fix = "If it needs longer, raise `timeoutMs` on the eval or the experiment, or pass --timeout.";
    const [waitingFor] = this.running;
    const outside = sending ? undefined : this.slowOutsider();
    this.abort(this.fail(new UserError(message, { code: "timeout", fix, outside, at: waitingFor?.at() })));
  }

  /** Who is to blame for a timeout between sends, if it cannot be the agent. */
  private slowOutsider(): OutsideCause | undefined {
    if (this.openJudgeCalls.size > 0) return "judge";
    return this.turnRecords.length === 0 && this.phaseName === "eval.run" ? "eval" : undefined;
  }

  cancel(): void {
    this.cancelled = !this.signal.aborted && !this.graded;
    this.abort(new Stopped("The run was interrupted."));
  }

  fault(error: unknown): boolean {
    if (!this.graded) this.abort(this.fail(error));
    else if (!teardownSignal.getStore()) this.move({ on: "fault", fault: faultOf(error) });
    else if (this.closed) return false;
    else this.diagnostic({ code: "teardown-failed", level: "warning", message: clip(messageOf(error), 2000) });
    return true;
  }

  /** Throws once the test has been graded, since what `call` would have found is then missing from the verdict. */
  requireUngraded(call: string): void {
    if (!this.graded || (!this.closed && teardownSignal.getStore())) return;
    if (this.error) this.signal.throwIfAborted();
    const error = new UserError(`${call} was called after its test had ended.`, {
      code: "missing-await",
      fix: "Await the work that leads to it. In place of `forEach(async …)`, write `for (… of …)`.",
    });
    this.fault(error);
    throw error;
  }

  /** From now on, a fault in what the test left running has to be sent after the result. */
  reportedAsPassed(): void {
    this.move({ on: "reportedAsPassed" });
  }

  emit(event: AttemptEvent): void {
    this.supervisor.emit(event);
  }

  /** Waits for leave to make a paid call under a budget. One `spent` must follow. */
  admit(payee: Payee): Promise<void> | undefined {
    if (!this.job.budgeted) return undefined;
    return this.clock.paused(this.supervisor.ask("admit", { locator: this.job.locator, payee })).then(() => {
      if (!this.signal.aborted) return;
      this.spent(payee, undefined, "refused");
      throw this.signal.reason;
    });
  }

  /** Says what one call cost. A call that was refused is free, and any other with no usage has an unknown cost. */
  spent(payee: Payee, usage: Usage | undefined, ending: "answered" | "failed" | "refused"): void {
    const usd = usage?.costUSD ?? (ending === "refused" && !usage ? 0 : null);
    if (payee === "agent") this.paidUSD = addCosts(this.paidUSD, usd);
    if (usage) this.emit({ type: "spend", payee, usd, model: usd === null ? usage.model : undefined });
    else if (ending === "failed" || this.job.budgeted)
      this.emit({ type: "spend", payee, usd, failed: ending !== "answered" || undefined });
  }

  /** Runs `work` while fewer than `most` others do under this key, in any executor. */
  async inPlace<T>(key: string, most: number, work: () => Promise<T>): Promise<T> {
    const free = await this.clock.paused(takePlace(this.supervisor.ask, key, most));
    try {
      this.signal.throwIfAborted();
      return await work();
    } finally {
      free();
    }
  }

  usedFile(path: string, hash: string): void {
    this.files ??= {};
    this.files[projectPath(path)] = hash;
  }

  print(stream: LogLine["stream"], text: string): void {
    if (this.closed || this.logged > MAX_LOG) return;
    const line = clip(String(text), MAX_LOG - this.logged + 1);
    this.logged += line.length + 32;
    this.logs.push({ stream, text: line, atMs: this.clock.now() });
    if (this.logged > MAX_LOG)
      this.diagnostic({ code: "logs-cut", level: "info", message: "Output past 1 MiB was not kept." });
  }

  log(value: unknown): void {
    this.print("log", typeof value === "string" ? value : written(value));
  }

  progress(message: string): void {
    this.emit({ type: "progress", message: clip(String(message), 500) });
  }

  /** Stores a warning with the attempt, and prints it unless this process has printed the same one. */
  warn(code: string, message: string): void {
    this.diagnostic({ code, level: "warning", message });
    if (!warned.has(message)) this.supervisor.tell({ type: "warning", message });
    warned.add(message);
  }

  diagnostic(diagnostic: DiagnosticInput): void {
    this.diagnostics.push(checkedDiagnostic(diagnostic));
  }
}

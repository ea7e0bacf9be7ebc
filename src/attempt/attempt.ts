import type { Agent } from "../agents/agent.ts";
import type { AttemptError, Diagnostic, FileChange, JudgeCall, LogLine, Step, TurnRecord } from "../model/attempt.ts";
import type { Fault } from "../model/catalog.ts";
import { messageOf, type SourceLocation, UserError } from "../model/errors.ts";
import type { AttemptContext, DiagnosticInput, Flags } from "../model/hooks.ts";
import type { Usage } from "../model/turn.ts";
import { projectPath, type Site } from "../project/call-site.ts";
import type { Config } from "../project/define/config.ts";
import type { Eval } from "../project/define/eval.ts";
import type { Experiment } from "../project/define/experiment.ts";
import { faultOf } from "../project/fault.ts";
import type { AttemptScope } from "../project/scope.ts";
import type { AttemptEvent } from "../protocol/attempt-events.ts";
import type { Ask } from "../protocol/caller.ts";
import type { AttemptOptions, FromExecutor, Job, SupervisorCalls } from "../protocol/messages.ts";
import type { SandboxProvider } from "../sandbox/provider.ts";
import { written } from "../scoring/finding.ts";
import type { JudgeLayers } from "../scoring/judge/settings.ts";
import type { SeenTurn } from "../scoring/scope.ts";
import { clip } from "../secrets/mask.ts";
import { formatDuration } from "../text/format.ts";
import { Clock } from "./clock.ts";
import { checkedDiagnostic, NO_FLAGS, tearDownWithin, teardownSignal } from "./hooks.ts";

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
}

/** An attempt's line to the supervisor. */
export interface Supervisor {
  tell(message: FromExecutor): void;
  ask: Ask<SupervisorCalls>;
}

/** Thrown to end a test early, and given as the abort reason once its attempt is over. It is never an error in itself. */
export class Stopped extends Error {
  override name = "Stopped";
}

const OVER = new Stopped("The attempt is over.");
const MAX_LOG = 1024 * 1024;

/** The state of one running attempt. Everything that it does is recorded here. */
export class Attempt implements AttemptScope {
  readonly clock = new Clock();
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
  /** Cheaper than listeners on `signal`, which matters to what runs for every send. */
  readonly onAbort: (() => void)[] = [];
  diff: FileChange[] | undefined;
  files: Record<string, string> | undefined;
  error: AttemptError | undefined;
  skipReason: string | undefined;
  agentTimedOut = false;
  cancelled = false;
  /** Only its teardowns are left, and they cannot change its verdict. */
  graded = false;
  /** Its result has been sent, so nothing more can be recorded. */
  closed = false;
  phaseName = "eval.run";

  private readonly controller = new AbortController();
  /** Aborted on a timeout, on Ctrl-C, and when the attempt is over. */
  readonly signal: AbortSignal = this.controller.signal;
  /** `signal`, except during a teardown, which has one of its own. */
  phaseSignal: AbortSignal = this.signal;
  private logged = 0;
  private lateFault: Fault | undefined;
  private passed = false;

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

  /** The `ctx` for a hook that starts now. */
  context(): AttemptContext {
    const { experimentId, evalId, attempt } = this.job;
    return {
      signal: this.phaseSignal,
      model: this.plan.experiment.model,
      flags: this.flags,
      experimentId,
      evalId,
      attempt,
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
    this.phaseSignal = this.signal;
    step.durationMs = this.clock.since(step.startMs);
  }

  /** Makes the verdict `errored` even if the test catches the error, which is returned for throwing. The first one counts. */
  fail<Thrown>(error: Thrown, at?: SourceLocation): Thrown {
    if (this.error || this.graded || error instanceof Stopped) return error;
    const fault = faultOf(error);
    const outside = error instanceof UserError ? error.outside : undefined;
    this.error = { phase: this.phaseName, ...fault, outside, ...(fault.file ? undefined : at) };
    return error;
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
    this.controller.abort(reason);
    for (const callback of this.onAbort) callback();
  }

  timeOut(): void {
    if (this.signal.aborted || this.graded) return;
    const sending = this.turnRecords.some(({ status }) => status === "unfinished");
    this.agentTimedOut = sending && !this.error;
    const message = `Timed out after ${formatDuration(this.job.timeoutMs)}${sending ? " while the agent was working" : ""}.`;
    const fix = "If it needs longer, raise `timeoutMs` on the eval or the experiment, or pass --timeout.";
    const [waitingFor] = this.running;
    this.abort(this.fail(new UserError(message, { code: "timeout", fix, at: waitingFor?.at() })));
  }

  cancel(): void {
    this.cancelled = !this.signal.aborted && !this.graded;
    this.abort(new Stopped("The run was interrupted."));
  }

  fault(error: unknown): boolean {
    if (!this.graded) this.abort(this.fail(error));
    else if (!teardownSignal.getStore()) this.overturn(error);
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
    this.passed = true;
    if (this.lateFault) this.supervisor.tell({ type: "overturned", locator: this.job.locator, fault: this.lateFault });
  }

  /** Any verdict but a pass stands, and a test that was stopped often leaves work behind. */
  private overturn(error: unknown): void {
    if (this.lateFault) return;
    this.lateFault = faultOf(error);
    if (this.passed) this.reportedAsPassed();
  }

  emit(event: AttemptEvent): void {
    this.supervisor.tell({ type: "attempt", locator: this.job.locator, event });
  }

  /** Tells the supervisor at once that something was paid for. Its cost may be unknown. */
  spent(usage: Usage | undefined): void {
    const usd = usage?.costUSD ?? null;
    this.supervisor.tell({
      type: "spent",
      locator: this.job.locator,
      usd,
      model: usd === null ? usage?.model : undefined,
    });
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
    this.supervisor.tell({ type: "progress", locator: this.job.locator, message: clip(String(message), 500) });
  }

  diagnostic(diagnostic: DiagnosticInput): void {
    this.diagnostics.push(checkedDiagnostic(diagnostic));
  }
}

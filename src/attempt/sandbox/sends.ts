import { messageOf } from "../../model/errors.ts";
import { toolCallsOfTurns } from "../../model/tool-calls.ts";
import type { TurnChanges } from "../../model/workspace.ts";
import { withDeadline } from "../../platform/deadline.ts";
import { AgentDiff } from "../../sandbox/diff/agent-diff.ts";
import { RESULTS_FOLDER } from "../../sandbox/diff/ignore.ts";
import { LeftoverWatch } from "../../sandbox/diff/leftovers.ts";
import { applyChanges, storedChanges } from "../../sandbox/diff/stored-changes.ts";
import { hasWorkspace, type Transition } from "../../sandbox/diff/versions.ts";
import type { Machine } from "../../sandbox/driver.ts";
import { enterFolder } from "../../sandbox/listing.ts";
import { expectSuccess, runAsRoot, toRaw } from "../../sandbox/script.ts";
import { usageOf } from "../../scoring/scope.ts";
import { stringify } from "../../text/json.ts";
import { quote } from "../../text/shell-quote.ts";
import type { Attempt } from "../attempt.ts";
import { cannotReplay } from "../replay.ts";
import type { Send } from "../sandbox.ts";
import { type Activity, sendSignal } from "./caller.ts";
import { recordedChanges } from "./recorded-changes.ts";
import { commandOf, isShellCall } from "./shell-calls.ts";
import { untimed } from "./untimed.ts";

const DIFF_LIMIT_MS = 10 * 60_000;
/** How long an aborted attempt waits to learn what its agent had changed. */
const LAST_LOOK_MS = 10_000;
/** A second look this soon after the first could tell nothing that is not a race either way. */
const FRESH_MS = 20;

/** Marks off the agent's work from everyone else's, records it, and sums it up inside the sandbox. */
export class Sends implements Activity {
  readonly diff: AgentDiff;
  readonly leftovers: LeftoverWatch;
  /** Set for a task in another tool's format, whose tests expect no summary and are never given a copy of the workspace. */
  isHarborTask = false;
  readonly #attempt: Attempt;
  readonly #machine: Machine;
  /** The sends that are running, by their place among the attempt's. */
  readonly #running = new Set<number>();
  /** The sandbox calls that the agent has under way. */
  readonly #agentCalls = new Set<Promise<unknown>>();
  #baseline: Promise<unknown> | undefined;
  /** Until then, the sandbox is as it was last seen, unless a call is made. An empty one is known from the start. */
  #knownUntil: number;
  #calls = 0;
  /** Whether the latest call was made by the agent's setup, which a replay does not run. */
  #isAgentSetup = false;
  readonly #fromAgentSetup: string[] = [];
  /** What the first send found. */
  #start: TurnChanges["start"];
  #summaryDue = false;
  #reportedLeftovers = "[]";
  #busy: Promise<unknown> = Promise.resolve();

  constructor(attempt: Attempt, machine: Machine) {
    this.diff = new AgentDiff(machine, attempt.plan.definition.diff);
    this.leftovers = new LeftoverWatch(machine);
    this.#attempt = attempt;
    this.#machine = machine;
    const empty = machine.startsEmpty && !attempt.plan.definition.prepare && !attempt.plan.experiment.sandboxReuse;
    this.#knownUntil = empty ? Number.POSITIVE_INFINITY : 0;
    // An agent that timed out may never return, and what it had done by then is evidence.
    attempt.onAbort.push(() => {
      const [turn] = this.#running;
      if (turn !== undefined) this.#busy = withDeadline(this.#record(turn), LAST_LOOK_MS).catch(() => {});
    });
  }

  get sending(): boolean {
    return this.#running.size > 0;
  }

  async during(send: () => Promise<void>, { index, signal }: Send): Promise<void> {
    const attempt = this.#attempt;
    const look = <T>(update: Promise<T>): Promise<T> => untimed(attempt, "Finding the diff", DIFF_LIMIT_MS, update);
    const known = performance.now() < this.#knownUntil;
    if (!this.sending) this.#baseline = look(this.#takeBaseline(known));
    this.#running.add(index);
    this.#knownUntil = 0;
    const record = async (): Promise<void> => {
      // The commands of an agent that ran out of time are still being killed.
      if (signal.aborted) await withDeadline(Promise.allSettled(this.#agentCalls), LAST_LOOK_MS);
      await this.#record(index);
    };
    try {
      await this.#baseline;
      attempt.signal.throwIfAborted();
      try {
        await sendSignal.run(signal, send);
      } catch (error) {
        if (!attempt.signal.aborted) await look(record()).catch(() => {});
        throw error;
      }
      if (!attempt.signal.aborted) await look(record());
    } finally {
      this.#running.delete(index);
    }
  }

  async #takeBaseline(isKnown: boolean): Promise<void> {
    if (!isKnown) await this.#lookAtOthers();
    if (this.isHarborTask) return;
    const except = this.#fromAgentSetup;
    this.#start ??= { hash: this.diff.copy.hash(except), except };
  }

  async #lookAtOthers(): Promise<void> {
    const wasAgentSetup = this.#isAgentSetup;
    this.#isAgentSetup = false;
    const transitions = await this.#update("others");
    for (const { path } of wasAgentSetup ? transitions : []) this.#fromAgentSetup.push(path);
  }

  /** In place of a send: makes the changes of the recorded send at `place` again. */
  replay(place: number, send: Send): Promise<void> {
    if (this.isHarborTask) return Promise.resolve();
    const changes = recordedChanges(this.#attempt.job, place);
    const { start } = changes;
    if (start && !this.#start) this.#fromAgentSetup.push(...start.except);
    return this.during(async () => {
      if (start && start.hash !== this.#start?.hash) {
        throw cannotReplay("the files that the agent starts with are not those that it had.", this.#attempt.job);
      }
      await this.#attempt.clock.paused(applyChanges(this.#machine, changes)).catch((error) => {
        throw cannotReplay(`its changes could not be made again. ${messageOf(error)}`, this.#attempt.job);
      });
    }, send);
  }

  async #update(by: "agent" | "others"): Promise<Transition[]> {
    const transitions = await this.diff.update(by);
    // Afterwards, so that the processes that found the diff are not taken for the agent's.
    await this.leftovers.update(by);
    return transitions;
  }

  async #record(turn: number): Promise<void> {
    await this.#baseline;
    const attempt = this.#attempt;
    const calls = this.#calls;
    const transitions = await this.#update("agent");
    if (hasWorkspace(this.#machine)) attempt.diff = this.diff.changes();
    if (!this.isHarborTask)
      attempt.emit({
        type: "changes",
        changes: { turn, start: turn === 0 ? this.#start : undefined, ...storedChanges(this.#machine, transitions) },
      });
    const leftovers = this.leftovers.all();
    if (stringify(leftovers) !== this.#reportedLeftovers) attempt.emit({ type: "leftovers", leftovers });
    this.#reportedLeftovers = stringify(leftovers);
    if (calls === this.#calls) this.#knownUntil = performance.now() + FRESH_MS;
    this.#summaryDue = !this.isHarborTask && hasWorkspace(this.#machine);
  }

  watch(call: Promise<unknown>): void {
    const over = (): boolean => this.#agentCalls.delete(call);
    this.#agentCalls.add(call);
    call.then(over, over);
  }

  /** The summary is written only once something could read it. */
  ready(): Promise<unknown> {
    this.#calls++;
    const isEmpty = this.#knownUntil === Number.POSITIVE_INFINITY;
    this.#knownUntil = 0;
    // A look on each side of the agent's setup tells its files from the eval's.
    const isAgentSetup = this.#attempt.phaseName === "agent.setup";
    if (isAgentSetup !== this.#isAgentSetup && !this.isHarborTask && !this.#baseline && !this.#attempt.signal.aborted) {
      if (!isEmpty) this.#busy = untimed(this.#attempt, "Finding the diff", DIFF_LIMIT_MS, this.#lookAtOthers());
      this.#isAgentSetup = isAgentSetup;
    }
    if (!this.#summaryDue || this.#attempt.signal.aborted) return this.#busy;
    this.#summaryDue = false;
    const written = this.#busy.then(() => this.writeSummary(this.#machine));
    this.#busy = written.catch(() => {});
    return written;
  }

  async writeSummary(machine: Machine): Promise<void> {
    const { turnRecords, diff = [] } = this.#attempt;
    const calls = toolCallsOfTurns(turnRecords);
    const summary = {
      turns: turnRecords.length,
      toolCalls: calls.map(({ name, tool, input, status }) => ({ name, tool, input, status })),
      commands: calls.filter(isShellCall).map((call) => ({ command: commandOf(call), status: call.status })),
      files: diff.map(({ path, change }) => ({ path, change })),
      usage: usageOf(turnRecords) ?? null,
    };
    // Whatever the agent has put in its place goes first. In a local sandbox, even root obeys a read-only mode.
    const script = `${enterFolder(machine.workdir)}; folder=${RESULTS_FOLDER}
[ -w . ] || { chmod u+w . && trap 'chmod u-w .' EXIT; }
[ -L $folder ] || chmod u+w $folder 2>/dev/null
rm -rf $folder && mkdir -m 777 $folder && echo '*' >$folder/.gitignore &&
printf '%s\\n' ${quote(toRaw(stringify(summary)))} >$folder/results.json`;
    expectSuccess(await runAsRoot(machine, script), `write ${RESULTS_FOLDER}/results.json`);
  }
}

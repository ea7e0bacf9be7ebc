import { toolCallsOfTurns } from "../../model/tool-calls.ts";
import { AgentDiff } from "../../sandbox/diff/agent-diff.ts";
import { RESULTS_FOLDER } from "../../sandbox/diff/ignore.ts";
import type { Machine } from "../../sandbox/driver.ts";
import { enterFolder } from "../../sandbox/listing.ts";
import { expectSuccess, quote, runAsRoot, toRaw } from "../../sandbox/script.ts";
import { usageOf } from "../../scoring/scope.ts";
import { stringify } from "../../text/json.ts";
import type { Attempt } from "../attempt.ts";
import { commandOf, isShellCall } from "./shell-calls.ts";
import { untimed } from "./untimed.ts";
import type { Activity } from "./user.ts";

const DIFF_LIMIT_MS = 10 * 60_000;
/** How long an aborted attempt waits to learn what its agent had changed. */
const LAST_LOOK_MS = 10_000;
/** A second look this soon after the first could tell nothing that is not a race either way. */
const FRESH_MS = 20;

/** Marks off the agent's work from everyone else's, and sums it up inside the sandbox. */
export class Sends implements Activity {
  readonly diff: AgentDiff;
  readonly #attempt: Attempt;
  readonly #machine: Machine;
  #running = 0;
  #baseline: Promise<void> | undefined;
  /** Until then, the workspace is as the diff knows it, unless a call is made. An empty one is known from the start. */
  #knownUntil: number;
  #calls = 0;
  #summaryDue = false;
  #busy: Promise<unknown> = Promise.resolve();

  constructor(attempt: Attempt, machine: Machine) {
    this.diff = new AgentDiff(machine, attempt.plan.definition.diff);
    this.#attempt = attempt;
    this.#machine = machine;
    const empty = machine.startsEmpty && !attempt.plan.definition.prepare && !attempt.plan.experiment.sandboxReuse;
    this.#knownUntil = empty ? Number.POSITIVE_INFINITY : 0;
    // An agent that timed out may never return, and what it had done by then is evidence.
    attempt.onAbort.push(() => {
      if (this.sending && this.#baseline) this.#busy = Promise.race([this.#record().catch(() => {}), shortly()]);
    });
  }

  get sending(): boolean {
    return this.#running > 0;
  }

  async during(send: () => Promise<void>): Promise<void> {
    const attempt = this.#attempt;
    const look = (update: Promise<void>): Promise<void> => untimed(attempt, "Finding the diff", DIFF_LIMIT_MS, update);
    const known = performance.now() < this.#knownUntil;
    if (this.#running++ === 0) this.#baseline = known ? Promise.resolve() : look(this.diff.update("others"));
    this.#knownUntil = 0;
    try {
      await this.#baseline;
      attempt.signal.throwIfAborted();
      try {
        await send();
      } catch (error) {
        if (!attempt.signal.aborted) await look(this.#record()).catch(() => {});
        throw error;
      }
      if (!attempt.signal.aborted) await look(this.#record());
    } finally {
      this.#running--;
    }
  }

  async #record(): Promise<void> {
    await this.#baseline;
    const calls = this.#calls;
    await this.diff.update("agent");
    this.#attempt.diff = this.diff.changes();
    if (calls === this.#calls) this.#knownUntil = performance.now() + FRESH_MS;
    this.#summaryDue = true;
  }

  /** The summary is written only once something could read it. */
  ready(): Promise<unknown> {
    this.#calls++;
    this.#knownUntil = 0;
    if (!this.#summaryDue || this.#attempt.signal.aborted) return this.#busy;
    this.#summaryDue = false;
    const written = this.#busy.then(() => this.#writeSummary());
    this.#busy = written.catch(() => {});
    return written;
  }

  async #writeSummary(): Promise<void> {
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
    const script = `${enterFolder(this.#machine.workdir)}; folder=${RESULTS_FOLDER}
[ -w . ] || { chmod u+w . && trap 'chmod u-w .' EXIT; }
[ -L $folder ] || chmod u+w $folder 2>/dev/null
rm -rf $folder && mkdir -m 777 $folder && echo '*' >$folder/.gitignore &&
printf '%s\\n' ${quote(toRaw(stringify(summary)))} >$folder/results.json`;
    expectSuccess(await runAsRoot(this.#machine, script), `write ${RESULTS_FOLDER}/results.json`);
  }
}

const shortly = (): Promise<void> => new Promise((resolve) => setTimeout(resolve, LAST_LOOK_MS).unref());

// Runs one step's tests, in the agent's container or in one of their own, and reads what they say.
import { posix } from "node:path";
import { cannotReplay } from "../attempt/replay.ts";
import type { AttemptSandboxes } from "../attempt/sandbox/attempt-sandboxes.ts";
import { outputOf } from "../attempt/sandbox/output.ts";
import type { TestLine } from "../model/attempt.ts";
import { messageOf } from "../model/errors.ts";
import { rewrite } from "../sandbox/diff/contents.ts";
import { findFiles, readTree } from "../sandbox/diff/tree.ts";
import { sizeOf } from "../sandbox/listing.ts";
import { mergeSandboxes } from "../sandbox/merge.ts";
import type { SandboxProvider } from "../sandbox/provider.ts";
import { expectSuccess, runAsRoot } from "../sandbox/script.ts";
import { Spool } from "../sandbox/spool.ts";
import { type Entry, upload } from "../sandbox/transfer.ts";
import { guardFiles } from "../sandbox/verify/guard.ts";
import { readReport } from "../sandbox/verify/report.ts";
import { formatDuration } from "../text/format.ts";
import { type Container, OUTPUT_FILE, setUpContainer, VERIFIER_LOGS, withNetwork } from "./container.ts";
import { artifactName, collect, deliver, recordedHandover } from "./handover.ts";
import { REWARD_FILES, type Rewards, readRewards } from "./reward.ts";
import { isRewardForged, type Tampering } from "./tampering.ts";
import type { Step } from "./task.ts";

const REPORT_FILE = "ctrf.json";
const READ_LIMIT = 64 * 2 ** 20;

/** A step's tests, made ready before the agent is paid for. */
export interface Tests {
  entries: Entry[];
  env: Record<string, string>;
  /** Present where they have a container of their own. */
  provider: SandboxProvider | undefined;
}

export interface StepResult {
  rewards?: Rewards;
  /** Why there are none. */
  problem?: { gist: string; detail: string };
  tests: TestLine[];
  output: string;
}

/** The result of a step whose tests were not run. */
export const notVerified = (gist: string, detail: string): StepResult => ({
  problem: { gist, detail },
  tests: [],
  output: "",
});

const FORGED = ["the reward was forged", "A process that the agent left running writes a reward by itself"] as const;

/** `findTampering` is given where the tests run in the agent's container. */
export async function verifyStep(
  sandboxes: AttemptSandboxes,
  own: Container,
  step: Step,
  tests: Tests,
  findTampering?: () => Promise<Tampering>,
): Promise<StepResult> {
  const { attempt, sends } = sandboxes;
  const { environment } = step.verifier;
  attempt.progress("Verifying");
  if (!environment) {
    if (attempt.job.replay)
      throw cannotReplay("the task is verified in place, in a sandbox that is gone.", attempt.job);
    await collect(sandboxes, own, step);
    const { replacedPrograms = [], runnerFiles = [] } = (await findTampering?.()) ?? {};
    if (replacedPrograms.length > 0) {
      const detail = `The agent put a stand-in of its own in the place of ${replacedPrograms.join(", ")}, which the tests run`;
      return notVerified("a program of the tests was replaced", detail);
    }
    if (runnerFiles.length > 0) {
      await rewrite(own.machine, "/", { remove: runnerFiles, write: new Map() });
      const message = `The tests did not see these files, which configure a test runner: ${runnerFiles.join(", ")}.`;
      attempt.diagnostic({ code: "changes-dropped", level: "info", message });
    }
    // Whatever the agent has put where the tests go would be run with them.
    await clearTests(own, !own.hasOwnTests || step.name !== undefined);
    return runTests(sandboxes, own, step, tests, sends.leftovers.hasProcesses);
  }

  using spool = new Spool();
  const handover = attempt.job.replay ? recordedHandover(sandboxes, step) : await collect(sandboxes, own, step, spool);
  const provider = mergeSandboxes(tests.provider, attempt.plan.experiment.sandbox) as SandboxProvider;
  const fresh = await sandboxes.start(provider);
  const container = await attempt.phase("sandbox.setup", () => setUpContainer(attempt, fresh, environment));
  await deliver(container, handover);
  await clearTests(container, false);
  return await runTests(sandboxes, container, step, tests, false);
}

/** Empties the verifier's logs, and with `testsToo`, removes /tests. */
export async function clearTests({ machine }: Container, testsToo: boolean): Promise<void> {
  // The logs' folder may be a volume, which cannot be removed, or a link that the agent has put there.
  const script = `logs=${VERIFIER_LOGS}; [ -d $logs ] && [ ! -L $logs ] || rm -f $logs; set -e
mkdir -p $logs; chmod 777 $logs; find $logs -mindepth 1 -maxdepth 1 -exec rm -rf {} +
${testsToo ? 'rm -rf /tests 2>/dev/null || [ -z "$(ls -A /tests)" ]' : ""}`;
  expectSuccess(await runAsRoot(machine, script), `empty ${VERIFIER_LOGS}`);
}

async function runTests(
  { artifacts }: AttemptSandboxes,
  container: Container,
  step: Step,
  { entries, env }: Tests,
  agentLeftProcesses: boolean,
): Promise<StepResult> {
  const { sandbox, machine, imageUser } = container;
  const { timeoutMs, user = imageUser, network, environment } = step.verifier;
  await upload(machine, entries, { root: true });
  if (environment?.holdsTests) await runAsRoot(machine, "chmod +x /tests/test.sh");
  const findRewritten = agentLeftProcesses ? await guardFiles(machine, entries, false) : undefined;
  // A process that forges only once is caught before the tests, and one that waits for them is caught after.
  if (agentLeftProcesses && (await isRewardForged(container))) return notVerified(...FORGED);
  const result = await withNetwork(container, network, () =>
    sandbox.runShell(`/tests/test.sh >${VERIFIER_LOGS}/${OUTPUT_FILE} 2>&1`, { env, user, timeoutMs, check: false }),
  );

  const logs = await findFiles(machine, [VERIFIER_LOGS]);
  const wanted = [...REWARD_FILES, OUTPUT_FILE, REPORT_FILE].map((name) => `${VERIFIER_LOGS}/${name}`);
  const small = [...logs].filter(([path, stamp]) => wanted.includes(path) && sizeOf(stamp) <= READ_LIMIT);
  using spool = new Spool();
  const contents = await readTree(machine, new Map(small), spool);
  const read = (name: string): Buffer | undefined => contents.get(`${VERIFIER_LOGS}/${name}`)?.read();
  await artifacts.store(machine, logs, (path) => artifactName(step, posix.relative("/logs", path)));

  const seen = {
    tests: testsIn(read(REPORT_FILE)),
    output: outputOf({ ...result, stdout: String(read(OUTPUT_FILE) ?? "") }),
  };
  const none = (gist: string, detail: string): StepResult => ({ ...seen, problem: { gist, detail } });
  if (result.timedOut) return none("the tests timed out", `The tests timed out after ${formatDuration(timeoutMs)}`);
  const rewritten = await findRewritten?.();
  if (rewritten)
    return none("the tests were changed", `${rewritten} changed while a process of the agent's was running`);
  if (agentLeftProcesses && (await isRewardForged(container))) return none(...FORGED);
  const file = REWARD_FILES.find((name) => logs.has(`${VERIFIER_LOGS}/${name}`));
  if (!file)
    return none("no reward", `The tests exited with code ${result.exitCode}, and wrote no reward to ${VERIFIER_LOGS}`);
  try {
    return { ...seen, rewards: readRewards(file, read(file) ?? Buffer.alloc(0)) };
  } catch (error) {
    return none("no reward", messageOf(error));
  }
}

/** The reward decides, so a report that cannot be read only costs its lines. */
function testsIn(report: Buffer | undefined): TestLine[] {
  try {
    return report ? readReport(report) : [];
  } catch {
    return [];
  }
}

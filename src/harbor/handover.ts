// A step's artifacts: stored with the attempt, and all that a separate verifier gets of the agent's work.
import { posix } from "node:path";
import type { AttemptSandboxes } from "../attempt/sandbox/attempt-sandboxes.ts";
import { outputOf } from "../attempt/sandbox/output.ts";
import { recordedChanges } from "../attempt/sandbox/recorded-changes.ts";
import { contentHash } from "../model/hash.ts";
import { hashPath } from "../project/fingerprint/hash-path.ts";
import { runCommand } from "../sandbox/command.ts";
import { type Content, rewrite } from "../sandbox/diff/contents.ts";
import { contentsIn, storedFiles } from "../sandbox/diff/stored-changes.ts";
import { listTree, readTree } from "../sandbox/diff/tree.ts";
import type { Machine } from "../sandbox/driver.ts";
import { matcher } from "../sandbox/globs.ts";
import type { NetworkedMachine } from "../sandbox/instance.ts";
import { kindOf, type Stamp } from "../sandbox/listing.ts";
import type { Spool } from "../sandbox/spool.ts";
import { type ArtifactConfig, unsupported } from "./config.ts";
import type { Container } from "./container.ts";
import type { Step } from "./task.ts";

/** By absolute path. */
export type Handover = Map<string, Content>;

/** Where a step's files go among the attempt's artifacts. */
export const artifactName = ({ name }: Step, path: string): string => posix.join(name ? `steps/${name}` : ".", path);

export function serviceOf(main: NetworkedMachine, name: string): NetworkedMachine {
  if (name === "main") return main;
  const machine = main.service?.(name);
  if (!machine) throw unsupported(`The task names the service "${name}", which its compose file does not have.`);
  // A service was given its own network's variables when it started.
  return { ...machine, network: { ...main.network, variables: {} } };
}

/** Names what a step's agent starts with and what is taken from it, so that a recording of something else is not used. */
function requestOf({ artifacts, verifier, start }: Step): string {
  return contentHash(
    JSON.stringify([artifacts, verifier.collect, start.config, start.folders.map((path) => hashPath(path))]),
  );
}

/** Runs the step's collect commands and stores its artifacts. Given a `spool`, it also reads them for a separate verifier. */
export async function collect(
  sandboxes: AttemptSandboxes,
  container: Container,
  step: Step,
  spool?: Spool,
): Promise<Handover> {
  const { attempt, artifacts } = sandboxes;
  const handover: Handover = new Map();
  const isMain = ({ service }: { service: string }): boolean => service === "main";

  for (const inMain of [true, false]) {
    for (const hook of step.verifier.collect.filter((each) => isMain(each) === inMain)) {
      const options = {
        timeoutMs: hook.timeout_sec * 1000,
        user: hook.user ?? (inMain ? container.imageUser : undefined),
      };
      const token = `collect-${crypto.randomUUID()}.`;
      const result = await runCommand(
        serviceOf(container.machine, hook.service),
        token,
        hook.command,
        options,
        attempt.signal,
      );
      if (result.exitCode === 0) continue;
      const message = `\`${hook.command}\` exited with code ${result.exitCode} in ${hook.service}. ${outputOf(result)}`;
      attempt.diagnostic({ code: "collect-failed", level: "warning", message });
    }
    for (const artifact of step.artifacts.filter((each) => isMain(each) === inMain)) {
      const machine = serviceOf(container.machine, artifact.service);
      const source = posix.resolve(machine.workdir, artifact.source);
      const stamps = await stampsOf(machine, source, artifact);
      const files = new Map([...stamps].filter(([, stamp]) => kindOf(stamp) === "-"));
      const base = artifact.destination || artifact.source;
      await artifacts.store(machine, files, (path) =>
        artifactName(step, posix.join(base, posix.relative(source, path))),
      );
      for (const [path, content] of spool ? await readTree(machine, stamps, spool) : []) {
        if (!leadsOut(path, content, source)) handover.getOrInsert(path, content);
      }
    }
  }
  if (spool) record(sandboxes, step, handover);
  return handover;
}

async function stampsOf(machine: Machine, source: string, { exclude }: ArtifactConfig): Promise<Map<string, Stamp>> {
  const isExcluded = matcher(exclude.map((pattern) => (/^\.?\//.test(pattern) ? pattern : `**/${pattern}`)));
  const all = [...(await listTree(machine, [source]))];
  return new Map(all.filter(([path]) => path === source || !isExcluded(posix.relative(source, path))));
}

/** In the verifier's container, such a link could lead to the expected answers. */
function leadsOut(path: string, { type, read }: Content, source: string): boolean {
  if (type !== "symlink") return false;
  const target = read().toString();
  // A link on the way could turn `..` into any folder, so only those that open a target can be trusted.
  const climbsLater = /(^|\/)\.\.(\/|$)/.test(target.replace(/^(\.\.\/)+/, ""));
  return target.startsWith("/") || climbsLater || !posix.resolve(posix.dirname(path), target).startsWith(`${source}/`);
}

function record({ attempt }: AttemptSandboxes, step: Step, handover: Handover): void {
  const turn = attempt.turnRecords.length - 1;
  attempt.emit({ type: "changes", changes: { turn, handover: requestOf(step), ...storedFiles(handover) } });
}

/** Under `--replay`: what the recorded attempt handed over after its latest send. */
export function recordedHandover(sandboxes: AttemptSandboxes, step: Step): Handover {
  const { job, turnRecords } = sandboxes.attempt;
  const handover = contentsIn(recordedChanges(job, turnRecords.length - 1, requestOf(step)));
  record(sandboxes, step, handover);
  return handover;
}

/** Each artifact takes the place of whatever the image has at its path. */
export async function deliver({ machine }: Container, handover: Handover): Promise<void> {
  const tops = [...handover.keys()].filter((path) => !handover.has(posix.dirname(path)));
  const write = new Map(handover);
  // The tests may run as anyone, and may build beside what they are given.
  for (const [path, content] of handover) {
    if (content.type === "directory" && tops.includes(path)) write.set(path, { ...content, mode: 0o777 });
  }
  await rewrite(machine, "/", { remove: tops, write, root: true });
}

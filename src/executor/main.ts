// The child process. All project code runs here, and only here.
import type { Supervisor } from "../attempt/attempt.ts";
import { finishSandboxes } from "../attempt/sandbox.ts";
import { UserError } from "../model/errors.ts";
import { readLines } from "../platform/lines.ts";
import { faultOf } from "../project/fault.ts";
import { notingTopLevelReads, watchReads } from "../project/fingerprint/reads.ts";
import { importWithin } from "../project/load/modules.ts";
import { loadProject, type Project, type ProjectExperiment } from "../project/load/project.ts";
import { caller } from "../protocol/caller.ts";
import { type ExecutorCalls, LINGER_MS, type SupervisorCalls, type ToExecutor } from "../protocol/messages.ts";
import { onSecret, registerEnvSecrets, unmask } from "../secrets/mask.ts";
import { catalogOf } from "./catalog.ts";
import { tell } from "./channel.ts";
import { contain } from "./containment.ts";
import { cancelSetups, setUp, tearDown } from "./experiment-hooks.ts";
import { cancelLanes, overdue, runLane } from "./lanes.ts";
import { serveModules } from "./modules.ts";
import { type PlanOf, planner } from "./plans.ts";
import { reporterCalls } from "./reporters.ts";
import { sandboxCalls } from "./sandboxes.ts";
import { spanCalls } from "./spans.ts";

let project: Project | undefined;
let planOf: PlanOf;

function experiment(id: string): ProjectExperiment {
  const found = project?.experiments.find((candidate) => candidate.id === id);
  if (found) return found;
  throw new UserError(`The experiment ${id} is not loaded.`);
}

const calls = caller<SupervisorCalls, ExecutorCalls>(
  tell,
  {
    async load(request) {
      const { selection, timeoutMs, careful = false, fatal = {} } = request;
      const announce = (file: string): void => (careful ? tell({ type: "loading", file }) : undefined);
      const loader = { import: importWithin(timeoutMs, announce), careful, fatal };
      project = await notingTopLevelReads(() => loadProject(selection, loader));
      tell({ type: "loaded" });
      // Project code may have set variables of its own.
      registerEnvSecrets(process.env);
      planOf = planner(project, request.options);
      return catalogOf(project, request);
    },
    setUp: (id) => setUp(experiment(id)),
    tearDown: (id) => tearDown(experiment(id)),
    overdue,
    drain: () => finishSandboxes().then(() => null),
    linger: () =>
      new Promise((resolve) => {
        process.prependOnceListener("beforeExit", () => resolve(null));
        setTimeout(resolve, LINGER_MS, null).unref();
      }),
    ...reporterCalls,
    ...sandboxCalls,
    ...spanCalls((experimentId, evalId) => planOf({ experimentId, evalId }).agent),
  },
  faultOf,
);
const supervisor: Supervisor = { tell, ask: calls.ask };

/** The supervisor knows an id only in its masked form, if a variable such as PROJECT_KEY holds part of it. */
function restoreIds(message: ToExecutor): void {
  const restore = <T>(value: T): T => unmask(value, (name) => `[secret:${name}]`);
  if (message.type === "lane") {
    for (const job of message.jobs) [job.experimentId, job.evalId] = restore([job.experimentId, job.evalId] as const);
  } else if (message.type === "call" && ["load", "setUp", "tearDown"].includes(message.name))
    message.argument = restore(message.argument);
}

function receive(line: string): void {
  const message: ToExecutor = JSON.parse(line);
  if (line.includes("[secret:")) restoreIds(message);
  if (message.type === "lane") runLane(message.jobs, planOf, supervisor).catch(die);
  else if (message.type === "cancel") {
    cancelLanes();
    cancelSetups();
  } else calls.receive(message);
}

const exit = process.exit.bind(process);

/** A lane that cannot go on would leave the supervisor waiting. It knows how to deal with a death. */
function die(error: unknown): never {
  tell({ type: "print", text: Bun.inspect(error) });
  return exit(70);
}

registerEnvSecrets(process.env);
onSecret((name, value) => tell({ type: "secret", name, value }));
contain();
serveModules();
watchReads();
readLines(Bun.stdin.stream(), receive).then(() => setTimeout(exit, 2 * LINGER_MS, 0).unref(), die);

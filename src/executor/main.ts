// The child process. All project code runs here, and only here.
import { watchPendingWork } from "../attempt/pending-work.ts";
import { finishSandboxes } from "../attempt/sandbox.ts";
import type { Selection } from "../model/catalog.ts";
import { UserError } from "../model/errors.ts";
import type { GatewayAccess } from "../model/gateway.ts";
import { compileAhead } from "../model/parse.ts";
import { Turn } from "../model/turn.ts";
import { readLines } from "../platform/lines.ts";
import { attemptsIn, expectAttempts } from "../platform/tuning.ts";
import { projectRoot } from "../project/call-site.ts";
import { faultOf } from "../project/fault.ts";
import { candidates, discoverExperiments } from "../project/load/discovery.ts";
import { importWithin } from "../project/load/modules.ts";
import { loadProject, type Project, type ProjectExperiment } from "../project/load/project.ts";
import { type Caller, caller } from "../protocol/caller.ts";
import {
  type AttemptOptions,
  type ExecutorCalls,
  LINGER_MS,
  type SupervisorCalls,
  type ToExecutor,
} from "../protocol/messages.ts";
import { onSecret, registerEnvSecrets } from "../secrets/mask.ts";
import { catalogOf } from "./catalog.ts";
import { tell } from "./channel.ts";
import { contain, endPrintedLines } from "./containment.ts";
import { cancelSetups, setUp, tearDown } from "./experiment-hooks.ts";
import { cancelLanes, runLane } from "./lanes.ts";
import { serveModules } from "./modules.ts";
import { type PlanOf, planner } from "./plans.ts";
import { reporterCalls } from "./reporters.ts";
import { sandboxCalls } from "./sandboxes.ts";
import { spanCalls } from "./spans.ts";

let project: Project | undefined;
let options: AttemptOptions;
let plans: PlanOf | undefined;

/** It is made only once the supervisor has the catalog, which it waits for. */
function loadedPlans(): PlanOf {
  plans ??= planner(project as Project, options);
  return plans;
}

function experiment(id: string): ProjectExperiment {
  const found = project?.experiments.find((candidate) => candidate.id === id);
  if (found) return found;
  throw new UserError(`The experiment ${id} is not loaded.`);
}

function importedSeveral({ experiments }: Project, { listing, only, experiments: selectors }: Selection): boolean {
  if (listing || only !== undefined) return false;
  return experiments.length > 1 || candidates(discoverExperiments(projectRoot), selectors, "experiments").length > 1;
}

async function gatewayFor({ id, definition: { agent } }: ProjectExperiment): Promise<GatewayAccess | undefined> {
  if (!agent?.gateway || options.mode !== "run") return undefined;
  const { experimentAccess } = await import("../gateway/experiment-access.ts");
  return experimentAccess(calls.ask, id, agent, project?.config.pricing);
}

/** Uses the time in which the supervisor plans. */
function getReady(attempts: number): void {
  expectAttempts(attempts);
  loadedPlans();
  compileAhead(Turn, attempts);
}

const calls: Caller<SupervisorCalls> = caller<SupervisorCalls, ExecutorCalls>(
  (message) => {
    if (message.type === "reply") endPrintedLines();
    tell(message);
  },
  {
    async load(request) {
      const { selection, timeoutMs, careful = false, fatal = {} } = request;
      const announce = (file: string): void => (careful ? tell({ type: "loading", file }) : undefined);
      const loader = { import: importWithin(timeoutMs, announce), careful, fatal };
      project = await loadProject(selection, loader);
      tell({ type: "loaded", bytes: process.memoryUsage.rss() });
      // Project code may have set variables of its own.
      registerEnvSecrets(process.env);
      if (importedSeveral(project, selection)) return project.experiments.map(({ id }) => id);
      ({ options } = request);
      const catalog = await catalogOf(project, request);
      if (request.pair) setImmediate(getReady, attemptsIn(catalog));
      return catalog;
    },
    setUp: async (id): Promise<null> => setUp(experiment(id), await gatewayFor(experiment(id))),
    tearDown: (id) => tearDown(experiment(id)),
    cancel() {
      cancelLanes();
      cancelSetups();
      return null;
    },
    drain: () => finishSandboxes().then(() => null),
    linger: () =>
      new Promise((resolve) => {
        process.prependOnceListener("beforeExit", () => resolve(null));
        setTimeout(resolve, LINGER_MS, null).unref();
      }),
    judge: async (request) => (await import("./judge.ts")).judgeStored(request),
    ...reporterCalls,
    ...sandboxCalls,
    ...spanCalls((experimentId, evalId) => loadedPlans()({ experimentId, evalId }).agent),
  },
  faultOf,
);

function receive(line: string): Promise<void> | undefined {
  const message: ToExecutor = JSON.parse(line);
  return message.type === "lane"
    ? void runLane(message.jobs, loadedPlans(), calls.ask).catch(die)
    : calls.receive(message);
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
watchPendingWork();
serveModules();
readLines(Bun.stdin.stream(), receive).then(() => setTimeout(exit, 2 * LINGER_MS, 0).unref(), die);

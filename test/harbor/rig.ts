import { sandboxProject, shellExperiment } from "../sandbox/support.ts";
import { docker } from "../support/docker.ts";
import { buildTaskImage, SUITE_ENV, taskFiles } from "./suite.ts";

let built;

/** A project of these tasks. Its agent runs each instruction as a shell script. */
export async function harborProject(tasks, more = {}) {
  built ??= docker.start().then(buildTaskImage);
  await built;
  const files = {
    "evals/suite.eval.ts":
      'import { harborTasks } from "niceeval/loaders";\nexport default harborTasks("tasks", { env: ["SUITE_ANSWER", "SUITE_GREETING", "NOT_SET"] });',
    "experiments/e.ts": shellExperiment("s.dockerSandbox()"),
    ...taskFiles(tasks),
    ...more,
  };
  return sandboxProject(files, SUITE_ENV);
}

/** Each task's rewards under `--validate`, in the form that the suite has them. A check that did not hold is its outcome. */
export async function validatedRewards(p) {
  const rows = (await p.exp(["--validate"])).events.filter(({ event }) => event === "validation");
  const rewards = {};
  for (const { evalId, solution, ok, outcome } of rows) {
    const own = outcome.assertions.filter(({ name }) => name !== "steps" && !name.includes(": "));
    const numbers = own.map(({ name, received }) => [name, Number(received.split("\n")[0])]);
    const given = numbers.some(([, value]) => Number.isNaN(value)) ? null : Object.fromEntries(numbers);
    const name = evalId.replace("suite/", "");
    rewards[name] = { ...rewards[name], [solution ?? "nothing"]: ok ? given : outcome };
  }
  return rewards;
}

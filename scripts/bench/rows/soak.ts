// A long run with faults mixed in must give every attempt its true verdict, stop growing, and leave nothing behind.
import { deepStrictEqual } from "node:assert";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { EXECUTOR_ARGUMENT } from "../../../src/protocol/messages.ts";
import { count, type Line, note, times } from "../goals.ts";
import { median } from "../measure.ts";
import { childrenOf, commandOf, descriptorsOf, kill, memoryOf, processesIn, treeOf } from "../processes.ts";
import { attemptsIn, folderOf, fresh, projectOf } from "../projects.ts";
import type { Row } from "../row.ts";
import { LARGE } from "../stores.ts";

const KILLS = 3;

/** Every `every`th eval has the fault. No eval has two. */
const FAULTS = [
  { every: 100, verdict: "errored", code: 'throw new Error("Thrown by " + n);' },
  { every: 100, verdict: "failed", code: 't.messageIncludes("something else");' },
  { every: 1000, verdict: "errored", code: "await new Promise(() => {});", timeoutMs: 100 },
  { every: 1000, verdict: "errored", code: "process.exit(1);" },
  { every: 1000, verdict: "errored", code: 'Promise.reject(new Error("Unhandled")); await Bun.sleep(20);' },
];

// The kills come early, so that the last executor lives long enough to show a leak.
const EVALS = `import { readdirSync, writeFileSync } from "node:fs";
import { defineEvals } from "niceeval";
let served = 0;
export default defineEvals(Array.from({ length: ${LARGE} }, (_, n) => n), { id: String }, (n) => ({
  timeoutMs: ${FAULTS.map(({ every, timeoutMs }, at) => (timeoutMs ? `n % ${every} === ${at} ? ${timeoutMs} : ` : "")).join("")}60_000,
  async test(t) {
    if (++served === ${LARGE / 20} && readdirSync("kills").length <= ${KILLS}) {
      writeFileSync("kills/" + process.pid, "");
      process.kill(process.pid, "SIGKILL");
    }
    await t.send("case " + n);
    await Bun.sleep(1);
    t.messageIncludes("case " + n);
    ${FAULTS.map(({ every, code }, at) => `if (n % ${every} === ${at}) { ${code} }`).join("\n    ")}
  },
}));`;

async function checkVerdicts(root: string): Promise<void> {
  const attempts = await attemptsIn(root);
  const wrong = attempts.filter(({ evalId, verdict }) => {
    const n = Number(evalId.slice("case/".length));
    return verdict !== (FAULTS.find(({ every }, at) => n % every === at)?.verdict ?? "passed");
  });
  deepStrictEqual(
    { attempts: attempts.length, wrong: wrong.slice(0, 3), kills: readdirSync(join(root, "kills")).length - 1 },
    { attempts: LARGE, wrong: [], kills: KILLS },
  );
}

function checkLeftovers(root: string, temporary: string): void {
  const pids = processesIn(root);
  const processes = pids.map(commandOf);
  kill(pids);
  deepStrictEqual({ processes, files: readdirSync(temporary) }, { processes: [], files: [] });
}

/** Compares the second quarter of the samples, when start-up is over, with the last. */
function growth(what: string, limit: number, samples: number[], level = median): Line {
  const quarter = samples.length >> 2;
  const [early, late] = [level(samples.slice(quarter, 2 * quarter)), level(samples.slice(-quarter))];
  return {
    work: `Soak: ${what}`,
    goal: `Grows at most ${limit}x`,
    measured: `${count(early)} early, ${count(late)} late, ${count(Math.max(...samples))} at most`,
    ratio: times(late / early),
    gap: late / early / limit,
    binding: true,
  };
}

const isExecutor = (pid: number): boolean => commandOf(pid).endsWith(EXECUTOR_ARGUMENT);

const look = (pid: number) => ({
  pid,
  mb: memoryOf(pid, "VmRSS"),
  descriptors: descriptorsOf(pid),
  processes: treeOf(pid).length,
});

export const soak: Row = {
  name: "soak",
  async run() {
    const root = projectOf("soak", { "evals/case.eval.ts": EVALS, "kills/.keep": "" });
    const temporary = folderOf("soak.tmp");
    const supervisor: ReturnType<typeof look>[] = [];
    const executors: typeof supervisor = [];
    const sample = await fresh("niceeval", root, {}, [], {
      env: { TMPDIR: temporary },
      exitCode: 1,
      watch(pid) {
        supervisor.push(look(pid));
        executors.push(...childrenOf(pid).filter(isExecutor).map(look));
      },
      check: () => checkVerdicts(root),
    }).run(true);
    checkLeftovers(root, temporary);

    const [longest = []] = [...Map.groupBy(executors, ({ pid }) => pid).values()].sort((a, b) => b.length - a.length);
    return [
      note(`Soak: ${count(LARGE)} attempts with faults, ${KILLS} executors killed`, { ...sample, name: "niceeval" }),
      growth(
        "processes",
        1,
        supervisor.map(({ processes }) => processes),
      ),
      ...Object.entries({ supervisor, executor: longest }).flatMap(([who, samples]) => [
        growth(
          `the ${who}'s memory in MB`,
          1.3,
          samples.map(({ mb }) => mb),
          // Memory climbs until each full collection. A leak raises what it falls back to.
          (values) => Math.min(...values.filter(Boolean)),
        ),
        growth(
          `the ${who}'s descriptors`,
          1.1,
          samples.map(({ descriptors }) => descriptors),
        ),
      ]),
    ];
  },
};

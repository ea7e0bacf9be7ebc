// Projects with results in them. Each is made once, and rows only read them.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { options } from "./options.ts";
import { ask, attemptsIn, echoProject, evalsOf, experimentOf, folderOf, forget } from "./projects.ts";

export interface Filled {
  root: string;
  cases: number;
  /** One of the latest run's attempts. */
  locator: string;
}

/** The attempts in a large store. */
export const LARGE = options.quick ? 20_000 : 100_000;

/** Small, usual, and ten times that. */
export const sizes = (small: number, usual: number): number[] =>
  options.quick ? [small, usual / 5, usual * 2] : [small, usual, usual * 10];

const made = new Map<string, Promise<Filled>>();

function filled(name: string, cases: number, files: Record<string, string>): Promise<Filled> {
  return made.getOrInsertComputed(name, async () => {
    const root = echoProject(name, cases, files);
    await ask(root, ["exp", "--all"]);
    return { root, cases, locator: String((await attemptsIn(root))[cases >> 1]?.locator) };
  });
}

/** One run of echo cases. */
export const oneRun = (cases: number): Promise<Filled> => filled(`run-of-${cases}`, cases, {});

const TENTH_FAILS = `await t.send(t.flags.flawed && n % 10 === 0 ? "something else" : text);
    t.succeeded();
    t.check(t.reply, includes(text));`;

/** A run each of `local`, and of `flawed`, in which a tenth of the evals fail. */
export const twoRuns = (cases: number): Promise<Filled> =>
  filled(`runs-of-${cases}`, cases, {
    "evals/case.eval.ts": evalsOf(cases, TENTH_FAILS),
    "experiments/flawed.ts": experimentOf("echo", "flags: { flawed: true }, minPassRate: 0"),
  });

export interface Shape {
  experiments: number;
  evals: number;
  attempts?: number;
  invocations?: number;
  /** One eval is then run again by itself, so that the latest results come from two runs. */
  rerun?: boolean;
  /** It has a score eval too, so that ranks need every attempt. */
  scored?: boolean;
}

/** Each experiment fails a share of its own. Every attempt has a cost, a metric and a reply. */
const MIXED = `const right = Bun.hash.crc32(n + " " + t.flags.weakness) % 100 >= 5 + (t.flags.weakness % 20);
    await t.send(right ? text : "something else");
    t.succeeded();
    t.check(t.reply, includes(text));
    t.metric("words", n % 50, { better: "lower" });`;

const SCORED = `import { defineScoreEval } from "niceeval";
export default defineScoreEval({ async test(t) { await t.send("points"); t.score(t.flags.weakness % 5, { outOf: 5 }); } });`;

const PRICED = `import { defineAgent } from "niceeval";
export default defineAgent({ name: "echo", send: ({ text }) => ({
  status: "completed",
  events: [{ type: "message", role: "assistant", text }],
  usage: { inputTokens: 100, outputTokens: 20, costUSD: text.length / 10_000 },
}) });`;

const groupOf = (size: number, attempts: number): string => `import { defineExperiment } from "niceeval";
import agent from "../agents/echo.ts";
export default Object.fromEntries(Array.from({ length: ${size} }, (_, weakness) =>
  ["m" + weakness, defineExperiment({ agent, flags: { weakness }, attempts: ${attempts}, minPassRate: 0 })]));`;

const shapes = new Map<string, Promise<string>>();

/** The root of a project whose group `models` has results of this shape. */
export function shaped(shape: Shape): Promise<string> {
  const { experiments, evals, attempts = 1, invocations = 1, rerun = false, scored = false } = shape;
  const name = ["shape", experiments, evals, attempts, invocations, rerun, scored].join("-");
  return shapes.getOrInsertComputed(name, async () => {
    if (rerun) {
      const { root } = scratchCopy(await shaped({ ...shape, rerun: false }), name);
      await ask(root, ["exp", "models/m0", "case/7"]);
      return root;
    }
    const root = folderOf(name, {
      "agents/echo.ts": PRICED,
      "evals/case.eval.ts": evalsOf(evals, MIXED),
      ...(scored && { "evals/points.eval.ts": SCORED }),
      "experiments/models.ts": groupOf(experiments, attempts),
    });
    for (let done = 0; done < invocations; done++) await ask(root, ["exp", "--all"]);
    return root;
  });
}

/** A copy of a project for a command that writes, and a way to put its results back. */
export function scratchCopy(root: string, name: string): { root: string; reset(): void } {
  const copy = folderOf(name);
  cpSync(root, copy, { recursive: true });
  return {
    root: copy,
    reset() {
      forget(copy);
      cpSync(join(root, ".niceeval"), join(copy, ".niceeval"), { recursive: true });
    },
  };
}

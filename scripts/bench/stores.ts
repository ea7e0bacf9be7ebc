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

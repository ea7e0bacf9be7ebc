// niceeval's side of each row: generated projects, and the commands that are run in them.
import { deepStrictEqual } from "node:assert";
import { renameSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { echo, niceeval, project } from "../../test/support/project.ts";
import { type Command, command } from "./command.ts";
import type { Contender } from "./measure.ts";
import { given, options } from "./options.ts";

export type Files = Record<string, string>;

/** Writes files into a fresh folder with this name, and gives its path. */
export function folderOf(name: string, files: Files = {}): string {
  const root = join(tmpdir(), name);
  rmSync(root, { recursive: true, force: true });
  renameSync(project(files).root, root);
  return root;
}

export const range = (length: number): number[] => Array.from({ length }, (_, n) => n);
export const filesOf = (length: number, file: (n: number) => [path: string, text: string]): Files =>
  Object.fromEntries(range(length).map(file));

/** The source of `cases` evals. The body of each sees its own `text`, and the matchers. */
export function evalsOf(
  cases: number,
  body = "await t.send(text); t.check(t.reply, includes(text));",
  head = "",
): string {
  return `import { defineEvals } from "niceeval";
import { equals, includes, similarity } from "niceeval/expect";
${head}
export default defineEvals(Array.from({ length: ${cases} }, (_, n) => n), { id: String }, (n) => ({
  tags: ["tag-" + (n % 7)],
  async test(t) {
    const text = "case " + n;
    ${body}
  },
}));`;
}

/** An experiment's source. `agent` and `fields` see the adapters as `a`, the sandboxes as `s`, and `echo`. */
export const experimentOf = (agent: string, fields = ""): string => `import { defineExperiment } from "niceeval";
${/\ba\./.test(agent) ? 'import * as a from "niceeval/adapter";' : 'import echo from "../agents/echo.ts";'}
${/\bs\./.test(fields) ? 'import * as s from "niceeval/sandbox";' : ""}
export default defineExperiment({ agent: ${agent}, ${fields} });`;

/** A project with the echo agent and its experiment, unless `files` has another. */
export const projectOf = (name: string, files: Files): string => folderOf(name, { ...echo, ...files });

export const echoProject = (name: string, cases: number, files: Files = {}): string =>
  projectOf(name, { "evals/case.eval.ts": evalsOf(cases), ...files });

export const forget = (root: string): void => rmSync(join(root, ".niceeval"), { recursive: true, force: true });

export const cli = (name: string, cwd: string, args: string[], more: Partial<Command> = {}): Contender =>
  command(name, { argv: [...niceeval, ...args], cwd, ...more });

/** Runs niceeval outside any measurement, and gives what it printed. */
export async function ask(cwd: string, args: string[], exitCode = 0): Promise<string> {
  const child = Bun.spawn([...niceeval, ...args], { cwd, stdout: "pipe", stderr: "pipe" });
  const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  if (code !== exitCode)
    throw new Error(`niceeval ${args.join(" ")} in ${cwd} exited with ${code}: ${stderr}${stdout.slice(-1500)}`);
  return stdout;
}

export interface StoredAttempt {
  locator: string;
  evalId: string;
  verdict: string;
  origin: string;
}

export const attemptsIn = async (root: string): Promise<StoredAttempt[]> =>
  JSON.parse(await ask(root, ["show", "--run", "latest", "--json"])).data.attempts;

/** How many attempts the latest run must have stored, by origin and verdict: `{ "executed passed": 10 }`. */
export type Counts = Record<string, number>;

export const passed = (cases: number): Counts => ({ "executed passed": cases });

export const stored = (root: string, expected: Counts) => async (): Promise<void> => {
  const groups = Map.groupBy(await attemptsIn(root), ({ origin, verdict }) => `${origin} ${verdict}`);
  deepStrictEqual(Object.fromEntries([...groups].map(([key, { length }]) => [key, length])), expected);
};

/** `exp` on an empty store. */
export function fresh(
  name: string,
  root: string,
  expected: Counts,
  args: string[] = [],
  more: Partial<Command> = {},
): Contender {
  const settings = { reset: () => forget(root), check: stored(root, expected), ...more };
  const ours = cli(name, root, ["exp", ...args], settings);
  if (!options.beside) return ours;
  return {
    ...ours,
    beside: command("the other binary", { argv: [given(options.beside), "exp", ...args], cwd: root, ...settings }),
  };
}

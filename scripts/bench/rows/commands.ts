// Every command at three sizes. `export` and `import` are in the row `exchange`.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { says } from "../command.ts";
import { bareProgram } from "../floor.ts";
import { count, linear, note } from "../goals.ts";
import { measure } from "../measure.ts";
import { ask, cli, folderOf } from "../projects.ts";
import type { Row } from "../row.ts";
import { scratchCopy, sizes, twoRuns } from "../stores.ts";

interface Form {
  /** `@` stands for a locator. */
  line: string;
  /** What it must print, given the number of evals. */
  proof(cases: number): string | RegExp;
  /** It changes the store. */
  writes?: boolean;
  /** The proof is in this file. */
  file?: string;
}

const receipt = (cases: number): string => `"passed":${cases},`;

const FORMS: Record<string, Form> = {
  list: { line: "list", proof: count },
  show: { line: "show", proof: count },
  "show-json": { line: "show --json", proof: receipt },
  "show-eval": { line: "show case/0", proof: () => "case/0" },
  "show-run": { line: "show --run latest", proof: () => "case/0" },
  "show-failed": { line: "show --failed", proof: () => "includes" },
  "show-by-tag": { line: "show --by tag", proof: () => "tag-6" },
  "show-by-assertion": { line: "show --by assertion", proof: () => "succeeded" },
  "show-failed-by": { line: "show --failed --by tag", proof: () => "tag-0" },
  "show-history": { line: "show --history", proof: () => "case/0" },
  "show-stats": { line: "show --stats", proof: () => "pass@k" },
  "show-attempt": { line: "show @", proof: () => "case/" },
  "show-source": { line: "show @ --source", proof: () => "t.succeeded()" },
  "show-execution": { line: "show @ --execution", proof: () => "assistant" },
  "show-timing": { line: "show @ --timing", proof: () => "eval.run" },
  "show-usage": { line: "show @ --usage", proof: () => "case/" },
  "show-diff": { line: "show @ --diff", proof: () => "case/" },
  compare: { line: "compare local flawed", proof: () => "90%" },
  "view-out": { line: "view --out page.html", proof: () => "<!doctype html>", file: "page.html" },
  "exp-dry": { line: "exp local --dry", proof: (cases) => `${count(cases)} attempts to run` },
  "exp-json": { line: "exp local --json", proof: receipt, writes: true },
  "exp-replay": { line: "exp local --replay --json", proof: receipt, writes: true },
  clean: { line: "clean --older-than 1s --yes", proof: () => "Deleted 2 runs", writes: true },
};

const sized = (name: string, { line, proof, writes, file }: Form): Row => ({
  name,
  async run() {
    const contenders = [];
    for (const cases of sizes(10, 1000)) {
      const filled = await twoRuns(cases);
      const { root, reset } = writes ? scratchCopy(filled.root, `${name}-${cases}`) : { ...filled, reset() {} };
      const args = line.replace("@", filled.locator).split(" ");
      const check = (output: string): void =>
        says(proof(cases))(file ? readFileSync(join(root, file), "utf8") : output);
      contenders.push(cli(`${count(cases)} evals`, root, args, { reset, check }));
    }
    // No run is younger than the age that `clean` is given.
    if (name === "clean") await Bun.sleep(1000);
    return [linear(`\`${line}\``, await measure(contenders))];
  },
});

export const commands: Row[] = [
  ...Object.entries(FORMS).map(([name, form]) => sized(name, form)),
  {
    name: "init",
    async run() {
      const root = folderOf("init");
      const init = cli("niceeval", root, ["init"], { reset: () => folderOf("init"), check: () => ask(root, ["exp"]) });
      return [note("`init`", ...(await measure([init, await bareProgram()])))];
    },
  },
  {
    name: "docs",
    async run() {
      const docs = cli("niceeval", folderOf("docs"), ["docs", "judge"], { check: says("closedQA") });
      return [note("`docs judge`", ...(await measure([docs, await bareProgram()])))];
    },
  },
];

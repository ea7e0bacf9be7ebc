import { Argument, type Command } from "commander";
import { openAttempt } from "../analysis/attempt/open.ts";
import { requireResults, selectResults } from "../analysis/selection.ts";
import { currentLabels } from "../labels/consensus.ts";
import { addLabels, labeller, readLabels } from "../labels/files.ts";
import type { Label, Opinion } from "../labels/label.ts";
import { labelOf } from "../labels/make.ts";
import { transcriptOf } from "../labels/preference.ts";
import { reviewOrder } from "../labels/sample.ts";
import { UserError } from "../model/errors.ts";
import { count } from "../model/exp-flags.ts";
import { resultsRoot } from "../project/root.ts";
import { name } from "../report/layout.ts";
import { harmless } from "../report/text.ts";
import { readStore } from "../store/db/store.ts";
import { plural } from "../text/format.ts";

interface Flags {
  assertion?: string;
  note?: string;
  by?: string;
  from?: string;
  sample?: string;
  exp?: string;
  run?: string;
}

export function declare(command: Command): void {
  command
    .argument("[locator]", "an attempt, such as @7h2kq9xd")
    .addArgument(new Argument("[opinion]", "what you make of it").choices(["pass", "fail"]))
    .option("--assertion <name>", "label one assertion, by its name or a part of it")
    .option("--note <text>", "say why")
    .option("--by <name>", "who is labelling (default: git's user.name)")
    .option("--from <file>", "bring in a CSV with the columns locator and label, and optionally assertion, note and by")
    .option("--sample <n>", "print the next n attempts to label, picked at random, as such a CSV")
    .option("--exp <id>", "the experiment to sample")
    .option("--run <id>", "the run to sample (default: the latest results)")
    .action(async (locator: string | undefined, opinion: Opinion["opinion"] | undefined, flags: Flags) => {
      const { assertion, note, from, sample } = flags;
      if ([locator, from, sample].filter((given) => given !== undefined).length !== 1 || (locator && !opinion)) {
        throw new UserError("label needs an attempt and an opinion, or --from, or --sample.", {
          fix: "For example: niceeval label @7h2kq9xd pass\nTo find attempts to label: niceeval label --sample 20",
        });
      }
      const root = resultsRoot();
      if (sample !== undefined) return printSample(root, count(sample, "--sample"), flags);
      const by = flags.by?.trim() || labeller(root);
      if (locator && opinion) return record(root, [{ locator, assertion, opinion, note, by }]);
      const rows = await (await import("../labels/from-csv.ts")).readLabelTable(from as string);
      const given = rows.flatMap(({ label, ...row }) => (label ? { ...row, opinion: label, by: row.by ?? by } : []));
      if (given.length > 0) return record(root, given);
      throw new UserError(`${from} has no label.`, { fix: "Write pass or fail in its label column." });
    });
}

/** It is all or nothing. A label that says what its author already said is not added again. */
function record(root: string, given: (Omit<Opinion, "at"> & { locator: string })[]): void {
  const store = readStore(root);
  const at = new Date().toISOString();
  const gist = ({ locator, assertion, opinion, note, by }: Label): string =>
    JSON.stringify([locator, assertion, opinion, note, by]);
  const known = new Set(currentLabels(readLabels(root)).map(gist));
  const labels = given.map(({ locator, ...opinion }) => labelOf(openAttempt(store, locator), { ...opinion, at }));
  const added = labels.filter((label) => !known.has(gist(label)));
  if (added.length === 0) return void console.log("Nothing is new: you have said so already.");
  console.log(name(`Added ${plural(added.length, "label")} to ${addLabels(root, added).join(", ")}.`));
  if (added.some(({ questions }) => questions.length > 0))
    console.log("To see how the judge compares: niceeval judge check");
}

async function printSample(root: string, size: number, { exp, run }: Flags): Promise<void> {
  const store = readStore(root);
  requireResults(store);
  const all = selectResults(store, { evals: [], exp, run });
  const [results, another] = all;
  if (!results || another) {
    const ids = all.map(({ run }) => run.header.experimentId);
    throw new UserError(`A sample is of one experiment, and there are results for: ${ids.join(", ")}.`, {
      fix: `Choose one, as in: niceeval label --sample ${size} --exp ${ids[0]}`,
    });
  }
  const done = new Set(readLabels(root).flatMap(({ locator, assertion }) => (assertion === undefined ? locator : [])));
  const next = reviewOrder(results)
    .filter(({ locator }) => !done.has(locator))
    .slice(0, size);
  // Verdicts are left out, so that they sway nobody.
  const data = next.map(({ locator, evalId }) => {
    const turns = openAttempt(store, locator).read("turns").value ?? [];
    return [locator, evalId, harmless(transcriptOf(turns).text), "", ""];
  });
  const { default: Papa } = await import("papaparse");
  const fields = ["locator", "eval", "conversation", "label", "note"];
  console.log(`\uFEFF${Papa.unparse({ fields, data }, { escapeFormulae: true, newline: "\n" })}`);
}

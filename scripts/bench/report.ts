// Runs the chosen rows and prints the table. main.ts starts it, inside the namespace.
import { cpus, loadavg, release, totalmem, type } from "node:os";
import { tableRow } from "../../src/text/markdown.ts";
import { type Line, within } from "./goals.ts";
import { pairs } from "./measure.ts";
import { options } from "./options.ts";
import { chosenRows } from "./rows.ts";

// Leaving this way runs the exit handler that ends whatever is being measured.
process.on("SIGINT", () => process.exit(130));

/** Ratios move by about this much between runs. */
const NOISE = 1.1;

const load = loadavg()[0]?.toFixed(1);
const lines: (Line & { row: string })[] = [];
const skipped: string[] = [];
const broken: string[] = [];

for (const row of chosenRows()) {
  const missing = row.missing?.();
  if (missing) {
    skipped.push(`- Skipped \`${row.name}\`: it needs ${missing}.`);
    continue;
  }
  const start = performance.now();
  try {
    for (const line of await row.run()) lines.push({ ...line, row: row.name });
  } catch (error) {
    broken.push(`- \`${row.name}\` FAILED: ${(error as Error).message}`);
    console.error(broken.at(-1));
  }
  for (const pair of pairs.splice(0))
    lines.push({ ...within("Beside the other binary", NOISE, ...pair), row: row.name });
  console.error(`${row.name} took ${((performance.now() - start) / 1000).toFixed(1)} s`);
}

const met = (gap?: number): string => (gap === undefined ? "" : gap <= 1 ? "yes" : `NO, by ${gap.toFixed(2)}x`);
const table = [
  ["Row", "Work", "Goal", "Measured", "Ratio", "Met"],
  Array<string>(6).fill("---"),
  ...lines
    .sort((a, b) => (b.gap ?? -1) - (a.gap ?? -1))
    .map(({ row, work, goal, measured, ratio, gap }) => [row, work, goal ?? "", measured, ratio ?? "", met(gap)]),
];
const hardware =
  `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()} ${release()}, ` +
  `Bun ${Bun.version}. Load average at the start: ${load}.${options.quick ? " Single runs (--quick)." : ""}`;
console.log([...table.map(tableRow), "", hardware, "", ...skipped, ...broken].join("\n").trimEnd());
process.exit(broken.length > 0 || lines.some(({ binding, gap = 0 }) => binding && gap > 1) ? 1 : 0);

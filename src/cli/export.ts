import { join, resolve } from "node:path";
import { type Command, Option } from "commander";
import { UserError } from "../model/errors.ts";
import { formatLocator } from "../model/locator.ts";
import { writeWhole } from "../platform/whole-file.ts";
import { resultsRoot } from "../project/root.ts";
import { harmless } from "../report/text.ts";
import { allRuns } from "../store/db/reach.ts";
import { explained, readStore, type Store, storePath } from "../store/db/store.ts";
import { attemptLine, attemptRows } from "../store/portable/attempt-lines.ts";
import { evalsJsonOf, exportRuns } from "../store/portable/export.ts";
import { requireRuns, runAt, type StoredRun } from "../store/read/runs.ts";
import { attemptAt } from "../store/read/slots.ts";
import { formatCount, plural } from "../text/format.ts";
import type { TracedAttempt } from "../tracing/export.ts";

interface Flags {
  run?: string[];
  out?: string;
  otlp?: string;
  atif?: string;
}

export function declare(command: Command): void {
  command
    .option(
      "--run <id...>",
      "only these runs: ids, unique prefixes, or `latest` for those of the last exp (default: all)",
    )
    .option("--out <file>", "write them to this JSON Lines file")
    .option("--otlp <url>", "send their attempts as traces to this OTLP/HTTP endpoint")
    .addOption(
      new Option("--atif [dir]", "write each attempt as a Harbor trajectory in this folder").preset("trajectories"),
    )
    .action(async ({ run: names, out, otlp, atif }: Flags) => {
      if (!out && !otlp && !atif) {
        throw new UserError("export needs --out FILE, --otlp URL or --atif DIR.", {
          fix: "For example: niceeval export --run latest --out results.jsonl",
        });
      }
      if (out && /\.html?$/i.test(out)) {
        throw new UserError("export writes JSON Lines, not a web page.", {
          fix: `For a page: niceeval view --out ${out}`,
        });
      }
      const root = resultsRoot();
      const path = storePath(root);
      if (out && resolve(out).startsWith(path)) throw new UserError(`--out ${out} would overwrite the store itself.`);
      const store = readStore(root);
      // One snapshot, so that a run in progress cannot gain a slot whose attempt was not exported.
      // Each page is read once, so a large cache would only take room.
      store.run("PRAGMA cache_size = 64; BEGIN");
      const runs = explained(path, () => chosenRuns(store, names));
      if (out) {
        const counts = explained(path, () => writeWhole(out, (write) => exportRuns(store, runs, write)));
        const print = out === "/dev/stdout" ? console.error : console.log;
        const unfinished = counts.unfinished > 0 ? `, and ${formatCount(counts.unfinished)} unfinished,` : "";
        print(`Exported ${plural(counts.run, "run")} with ${plural(counts.attempt, "attempt")}${unfinished} to ${out}`);
      }
      if (atif) console.log(await writeTrajectories(store, runs, atif));
      if (otlp) {
        const { exportOtlp } = await import("../tracing/export.ts");
        const sent = await exportOtlp(otlp, tracedAttempts(store, runs));
        console.log(`Sent ${plural(sent.attempts, "attempt")} as ${plural(sent.spans, "span")}.`);
      }
    });
}

/** Oldest first. */
function chosenRuns(store: Store, names: string[] | undefined): StoredRun[] {
  const wanted = names && new Set(names.flatMap((name) => requireRuns(store, name)).map(({ key }) => key));
  const runs = allRuns(store).flatMap(({ key, id, run }) => {
    if (wanted && !wanted.has(key)) return [];
    if (run && evalsJsonOf(store, key)) return run;
    console.error(harmless(`warning: run ${id} is left out, since its record is damaged (core-invalid).`));
    return [];
  });
  if (runs.length > 0) return runs;
  throw new UserError("There are no runs to export.", { fix: "Make one with: niceeval exp" });
}

function* tracedAttempts(store: Store, runs: readonly StoredRun[]): Generator<TracedAttempt> {
  for (const row of attemptRows(store, runs)) {
    const line = attemptLine(store, row);
    const result = "result" in line && line.result;
    const config = runAt(store, line.runId)?.header.config;
    if (result) yield { ...line, result, agent: config?.agent, model: config?.model, spans: line.evidence.spans ?? [] };
  }
}

/** Returns the closing line. */
async function writeTrajectories(store: Store, runs: readonly StoredRun[], folder: string): Promise<string> {
  const { trajectoriesOf } = await import("../analysis/attempt/atif.ts");
  const { openAttempt } = await import("../analysis/attempt/open.ts");
  // Harbor refuses half of a surrogate pair.
  const wellFormed = (_: string, value: unknown): unknown => (typeof value === "string" ? value.toWellFormed() : value);
  let [written, empty] = [0, 0];
  for (const { locator } of attemptRows(store, runs)) {
    const trajectories = attemptAt(store, locator) ? trajectoriesOf(openAttempt(store, formatLocator(locator))) : [];
    for (const trajectory of trajectories) {
      writeWhole(join(folder, `${trajectory.trajectory_id}.json`), (write) =>
        write(`${JSON.stringify(trajectory, wellFormed, 2)}\n`),
      );
    }
    written += trajectories.length;
    empty += Number(trajectories.length === 0);
  }
  const left = empty > 0 ? `\nLeft out: ${plural(empty, "attempt")} with no turn that can be read.` : "";
  return `Wrote ${formatCount(written)} ${written === 1 ? "trajectory" : "trajectories"} to ${folder}${left}`;
}

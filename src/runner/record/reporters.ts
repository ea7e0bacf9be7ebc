import { appendFileSync, lstatSync, rmSync } from "node:fs";
import { resolve } from "node:path";
import { attemptSummary } from "../../analysis/attempt/summary.ts";
import type { Catalog } from "../../model/catalog.ts";
import { messageOf } from "../../model/errors.ts";
import type { EvalResult, FileReporter, RunStart } from "../../model/reporter.ts";
import type { RunHeader } from "../../model/run.ts";
import { slotCount } from "../../model/slot-count.ts";
import { writeWhole } from "../../platform/whole-file.ts";
import type { EndedRun, Listener, RecordedSlot } from "../../report/events.ts";
import type { Reported } from "../../report/reporters/cases.ts";
import { annotations } from "../../report/reporters/github.ts";
import { jsonReport } from "../../report/reporters/json.ts";
import { junitReport } from "../../report/reporters/junit.ts";
import { markdownReport } from "../../report/reporters/markdown.ts";
import type { Store } from "../../store/db/store.ts";
import { readEvidence } from "../../store/read/evidence.ts";
import { runAt } from "../../store/read/runs.ts";
import { startCustomReporter } from "./custom-reporter.ts";

export interface ReportersHost {
  root: string;
  store: Store;
  config: Catalog["config"];
  /** `--junit`, as an absolute path. */
  junit: string | undefined;
  /** Under `--json`, nothing may be written to stdout. */
  json: boolean;
  /** The second Ctrl-C, which ends the custom reporters at once. */
  hurry?: AbortSignal;
  warn(message: string): void;
}

export interface Reporters {
  /** Hears `start` and each `recorded`. */
  listen: Listener;
  /** Called once the runs are published, however they ended. It never rejects. */
  finish(runs: EndedRun[]): Promise<void>;
}

type Renderer = (reported: Reported, write: (text: string) => void) => void;

const RENDERERS: Record<FileReporter["format"], () => Renderer | Promise<Renderer>> = {
  json: () => jsonReport,
  junit: () => junitReport,
  csv: async () => (await import("../../report/reporters/csv.ts")).csvReport,
  markdown: () => (reported, write) => write(markdownReport(reported)),
};

function runStart(header: RunHeader): RunStart {
  const { id, invocationId, experimentId, startedAt } = header;
  return { runId: id, invocationId, experimentId, startedAt, total: slotCount(header) };
}

function evalResult(store: Store, { run, tags = [], ...slot }: RecordedSlot): EvalResult {
  const { assertions = [], error = null } = readEvidence(store, slot.locator, "outcome").value ?? {};
  const stored = { ...slot, runId: run.id, experimentId: run.experimentId, tags: [...tags], damaged: false };
  return { ...attemptSummary(stored), assertions, error };
}

export function startReporters({ root, store, config, junit, json, hurry, warn }: ReportersHost): Reporters {
  const files = [...config.fileReporters, ...(junit ? [{ format: "junit", path: junit } as const] : [])];
  const custom = Array.from({ length: config.customReporters }, (_, index) => startCustomReporter(root, index, warn));
  for (const each of custom) hurry?.addEventListener("abort", each.kill);

  async function orWarn(what: string, work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      warn(`${what}: ${messageOf(error)}`);
    }
  }

  /** An earlier run's report must not be taken for this one's, should this one be killed. */
  function removeOld({ path }: FileReporter): void {
    const file = resolve(root, path);
    if (lstatSync(file, { throwIfNoEntry: false })?.isFile()) rmSync(file);
  }

  async function writeReports(reported: Reported): Promise<void> {
    for (const { format, path } of files) {
      await orWarn(`The ${format} reporter failed`, async () => {
        const render = await RENDERERS[format]();
        writeWhole(resolve(root, path), (write) => render(reported, write));
      });
    }
    const { GITHUB_ACTIONS, GITHUB_STEP_SUMMARY, GITHUB_WORKSPACE } = process.env;
    if (GITHUB_ACTIONS !== "true") return;
    // The runner reads commands from both streams.
    for (const line of annotations(reported, root, GITHUB_WORKSPACE)) (json ? console.error : console.log)(line);
    if (!GITHUB_STEP_SUMMARY) return;
    await orWarn("The job summary was not written", () =>
      appendFileSync(GITHUB_STEP_SUMMARY, `${markdownReport(reported)}\n`),
    );
  }

  return {
    listen(event) {
      if (event.type === "start") {
        for (const file of files) void orWarn(`The old ${file.path} was not removed`, () => removeOld(file));
        for (const run of event.runs) for (const each of custom) each.call("onRunStart", () => runStart(run));
      } else if (event.type === "recorded") {
        for (const each of custom) each.call("onEvalComplete", () => evalResult(store, event.slot));
      }
    },
    async finish(runs) {
      for (const { header, completion, summary } of runs) {
        const { passed, failed, errored, skipped, notRecorded, reused, held, passRate, spent, unknown, measures } =
          summary;
        const figures = {
          passed,
          failed,
          errored,
          skipped,
          notRecorded,
          reused,
          held,
          unknown,
          measures,
          costUSD: spent.usd,
        };
        const rates = { passRate: passRate?.value ?? null, passRateAtMost: passRate?.atMost ?? null };
        const ended = { ...runStart(header), completion, ...figures, ...rates };
        for (const each of custom) each.call("onRunComplete", () => ended);
      }
      const stored = (): Reported => ({ store, runs: runs.flatMap(({ header }) => runAt(store, header.id) ?? []) });
      if (runs.length > 0 && (files.length > 0 || process.env.GITHUB_ACTIONS)) {
        await orWarn("The reports were not written", () => writeReports(stored()));
      }
      await Promise.all(custom.map((each) => each.close()));
    },
  };
}

import { missedAssertions } from "../analysis/attempt/missed.ts";
import { formatLocator } from "../model/locator.ts";
import { maskedJson } from "../secrets/content.ts";
import { clip } from "../secrets/mask.ts";
import type { EvidenceReader, Listener, RecordedSlot, StartCounts } from "./events.ts";
import { harmless } from "./text.ts";

const HEARTBEAT_MS = 10_000;
/** The rest of a long value is in `show @locator --json`. */
const MAX_VALUE = 2000;

function printJsonLine(value: object): void {
  // GitHub Actions would obey `##[…]` even inside a string.
  console.log(maskedJson(value).replaceAll("##[", "##\\u005b"));
}

/** The output of `exp --json`. Whatever happens, it opens with `start` and closes with one `receipt`. */
export function ndjsonOutput(): Listener {
  const counts = { passed: 0, failed: 0, errored: 0, skipped: 0 };
  const startedAt = Date.now();
  /** What came before `start`. Undefined once that is out. */
  let early: object[] | undefined = [];
  let evidence: EvidenceReader;
  let heartbeat: Timer | undefined;
  let total = 0;
  const lanes = new Set<number>();

  function print(value: object): void {
    if (early) early.push(value);
    else printJsonLine(value);
    heartbeat?.refresh();
  }

  function start(fields: StartCounts): void {
    const held = early ?? [];
    early = undefined;
    for (const value of [{ format: "niceeval.exp", schemaVersion: 1, event: "start", ...fields }, ...held])
      print(value);
  }

  function report(slot: RecordedSlot): void {
    const { run, evalId, attempt, origin, result } = slot;
    const { assertions, error } = evidence.outcome(slot);
    const which = { locator: formatLocator(slot.locator), experimentId: run.experimentId, evalId, attempt, origin };
    if (result.verdict === "errored") {
      print({ event: "error", ...which, ...error, stack: undefined });
      return;
    }
    const { name, severity, expected, received, reason, group, file, line } =
      missedAssertions(assertions, run.config.strict)[0] ?? {};
    const brief = (text: string | undefined): string | undefined => text && clip(text, MAX_VALUE);
    print({
      event: "failure",
      ...which,
      severity,
      assertion: name,
      group,
      expected: brief(expected),
      received: brief(received),
      reason: brief(reason),
      file,
      line,
    });
  }

  return (event) => {
    if (event.type === "start") {
      ({ evidence, total } = event);
      start({ total, configs: event.runs.length, concurrency: event.concurrency, reused: event.reused });
      const done = (): number => counts.passed + counts.failed + counts.errored + counts.skipped;
      heartbeat = setTimeout(
        () =>
          print({
            event: "progress",
            done: done(),
            total,
            running: lanes.size,
            ...counts,
            elapsedMs: Date.now() - startedAt,
          }),
        HEARTBEAT_MS,
      );
    } else if (event.type === "running") lanes.add(event.job.locator);
    else if (event.type === "left") lanes.delete(event.job.locator);
    else if (event.type === "recorded") {
      const { verdict } = event.slot.result;
      counts[verdict]++;
      if (event.overturned) counts.passed--;
      if (verdict === "failed" || verdict === "errored") report(event.slot);
    } else if (event.type === "warning")
      print({ event: "warning", experimentId: event.experimentId, code: event.code, message: event.message });
    else if (event.type === "stopped")
      print({
        event: event.fault.code === "budget-exhausted" ? "warning" : "error",
        experimentId: event.experimentId,
        phase: event.phase,
        ...event.fault,
      });
    else if (event.type === "rehearsed") {
      start(event.counts);
      for (const row of event.rows) print(row);
    } else if (event.type === "print") console.error(harmless(event.text));
    else if (event.type === "end") {
      if (early) start({ total: 0, configs: 0, concurrency: 0, reused: 0 });
      clearTimeout(heartbeat);
      heartbeat = undefined;
      print({ event: "receipt", ...event.receipt });
    }
  };
}

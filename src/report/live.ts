import logUpdate from "log-update";
import type { Job } from "../protocol/messages.ts";
import { formatCost, formatCount, formatDuration } from "../text/format.ts";
import { color } from "./color.ts";
import type { InvocationEvent, Listener, RecordedSlot } from "./events.ts";
import { mark } from "./layout.ts";
import { asideLines, closingLines, explainer, isProblem, slotLine, slotName, startLine } from "./run-text.ts";
import { oneLine, table } from "./text.ts";

const FRAME_MS = 100;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const MOST_RUNNING = 8;
const LATEST_PROBLEMS = 3;
const MOST_PROBLEMS = 30;

/** The output of `exp` on a terminal: a view that is redrawn while it runs, and then the failures and the table. */
export function liveOutput(command: string): Listener {
  const counts = { passed: 0, failed: 0, errored: 0, skipped: 0 };
  const running = new Map<number, { job: Job; since: number; message?: string }>();
  const problems: RecordedSlot[] = [];
  const width = (): number => process.stdout.columns || 80;
  // A terminal that is closed is no reason to lose the run.
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners("error").on("error", () => {});
  const timer = setInterval(draw, FRAME_MS);
  let start: Extract<InvocationEvent, { type: "start" }> | undefined;
  let startedAt = Date.now();
  let status = "Loading the project";
  let standing = "";
  let spent = 0;
  let unpriced = false;
  let frame = 0;

  function progressLines({ total, reused }: NonNullable<typeof start>): string[] {
    const done = counts.passed + counts.failed + counts.errored + counts.skipped;
    const elapsed = Date.now() - startedAt;
    const left = done > reused && elapsed > 1000 ? (elapsed / (done - reused)) * (total - done) : undefined;
    const filled = Math.round((done / Math.max(total, 1)) * 16);
    const facts = [
      `${formatCount(done)}/${formatCount(total)}`,
      ...Object.entries(counts).flatMap(([verdict, count]) =>
        count > 0 ? [`${mark(verdict as keyof typeof counts)} ${formatCount(count)}`] : [],
      ),
      ...(spent > 0 ? [`${unpriced ? "≥" : ""}${formatCost(spent)}`] : []),
      color.dim(`${formatDuration(elapsed)}${left === undefined ? "" : `, about ${formatDuration(left)} left`}`),
    ];
    return [`${color.cyan("━".repeat(filled))}${color.dim("─".repeat(16 - filled))} ${facts.join("  ")}`];
  }

  function runningLines(began: NonNullable<typeof start>, spinner: string): string[] {
    const most = Math.max(1, Math.min(MOST_RUNNING, (process.stdout.rows || 24) - LATEST_PROBLEMS - 6));
    const rows = [...running.values()]
      .slice(0, most)
      .map(({ job, since, message }) => [
        `${spinner} ${oneLine(slotName(job.experimentId, job.evalId, job.attempt, began), Math.floor(width() * 0.6))}`,
        color.dim(formatDuration(Date.now() - since).padStart(6)),
        color.dim(oneLine(message ?? "", width())),
      ]);
    return [
      ...table(rows),
      ...(running.size > most ? [color.dim(`  and ${formatCount(running.size - most)} more`)] : []),
    ];
  }

  function draw(): void {
    const spinner = color.cyan(SPINNER[frame++ % SPINNER.length] ?? "");
    const began = start;
    const lines = [
      ...(began
        ? [
            ...progressLines(began),
            ...(standing ? [oneLine(standing, width())] : []),
            ...problems.slice(-LATEST_PROBLEMS).map((slot) => slotLine(slot, began)),
            ...runningLines(began, spinner),
          ]
        : []),
      ...(status && running.size === 0 ? [`${spinner} ${oneLine(status, width())}`] : []),
    ];
    logUpdate(lines.map((line) => Bun.sliceAnsi(line, 0, width() - 1, "…")).join("\n"));
  }

  function above(lines: string[], write = console.log): void {
    logUpdate.clear();
    if (lines.length > 0) write(lines.join("\n"));
  }

  return (event) => {
    if (event.type === "start") {
      [start, startedAt, status] = [event, Date.now(), ""];
      above([startLine(event)]);
    } else if (event.type === "running") {
      running.set(event.job.locator, { job: event.job, since: Date.now() });
      status = "";
    } else if (event.type === "left") running.delete(event.job.locator);
    else if (event.type === "status") standing = event.text;
    else if (event.type === "progress") {
      const entry = running.get(event.locator ?? -1);
      if (entry) entry.message = event.message;
      else if (event.locator === undefined) status = event.message;
    } else if (event.type === "spent") {
      spent += event.usd ?? 0;
      unpriced ||= event.usd === null;
    } else if (event.type === "recorded") {
      counts[event.slot.result.verdict]++;
      if (event.overturned) counts.passed--;
      if (isProblem(event.slot)) problems.push(event.slot);
    } else if (event.type === "end") {
      clearInterval(timer);
      const explained = start ? problems.slice(0, MOST_PROBLEMS).flatMap(explainer(start, width())) : [];
      if (problems.length > MOST_PROBLEMS)
        explained.push(
          `… and ${formatCount(problems.length - MOST_PROBLEMS)} more: niceeval show --run latest --failed`,
        );
      if (explained.length > 0 && explained.at(-1) !== "") explained.push("");
      above([...(start ? [""] : []), ...explained, ...closingLines(event, problems[0], command, width())]);
      logUpdate.done();
    } else if (event.type === "rehearsed") above(event.lines(width()));
    else above(asideLines(event, width()), (text) => process.stderr.write(`${text}\n`));
  };
}

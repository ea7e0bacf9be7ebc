// The words of `exp` that the live view and plain output share.

import { describeError } from "../model/errors.ts";
import { hasPin } from "../model/fingerprint.ts";
import { formatLocator } from "../model/locator.ts";
import { slotCount } from "../model/slot-count.ts";
import { errorFrom } from "../protocol/caller.ts";
import { mask } from "../secrets/mask.ts";
import { formatCost, formatCount, formatDuration, plural } from "../text/format.ts";
import { color } from "./color.ts";
import type { EvidenceReader, InvocationEvent, RecordedSlot } from "./events.ts";
import { readingTexts } from "./figures.ts";
import { hanging, slotMark } from "./layout.ts";
import { missLines } from "./misses.ts";
import { softMissText } from "./summary-notes.ts";
import { summaryTable } from "./summary-table.ts";
import { harmless, oneLine } from "./text.ts";

type Event<Type> = Extract<InvocationEvent, { type: Type }>;

/** Past this many, a failure gets one line. */
const MOST_EXPLAINED = 10;

export const isProblem = ({ result: { verdict } }: RecordedSlot): boolean =>
  verdict === "failed" || verdict === "errored";

export function startLine({ runs, total, reused, concurrency }: Event<"start">): string {
  const names =
    runs.length > 3 ? plural(runs.length, "experiment") : runs.map(({ experimentId }) => experimentId).join(", ");
  const verb = runs[0]?.mode === "replay" ? "Replaying" : "Running";
  const pace = total - reused > concurrency ? `, ${concurrency} at a time` : "";
  return `${verb} ${oneLine(names, 200)}: ${plural(total, "attempt")}${reused > 0 ? ` (${formatCount(reused)} carried)` : ""}${pace}`;
}

export function slotName(experimentId: string, evalId: string, attempt: number, { runs }: Event<"start">): string {
  const numbered = runs.some((run) => run.experimentId === experimentId && run.config.attempts > 1);
  return `${runs.length > 1 ? `${experimentId} › ` : ""}${evalId}${numbered ? ` #${attempt + 1}` : ""}`;
}

export function slotLine(slot: RecordedSlot, start: Event<"start">): string {
  const { run, evalId, attempt, origin, result } = slot;
  const notes = [formatLocator(slot.locator), origin === "executed" ? formatDuration(result.durationMs) : origin];
  if (result.verdict === "skipped") notes.push(`skipped: ${oneLine(result.cause ?? "", 100)}`);
  if (result.ungated) notes.push(oneLine(readingTexts([result]).join(", "), 80));
  if (result.softMisses) notes.push(softMissText(result.softMisses));
  if (slot.first) notes.push(`a retry of ${formatLocator(slot.first.locator)}`);
  const name = oneLine(slotName(run.experimentId, evalId, attempt, start), 300);
  return `${slotMark(result)} ${isProblem(slot) ? color.bold(name) : name}  ${color.dim(notes.join("  "))}`;
}

/** Gives the lines for each failure in turn. An error that was already explained is not explained again. */
export function explainer(start: Event<"start">, width: number): (slot: RecordedSlot) => string[] {
  const explained = new Map<string, string>();
  const evidence: EvidenceReader = start.evidence;
  return (slot) => {
    const { run, evalId, result } = slot;
    const line = slotLine(slot, start);
    const locator = formatLocator(slot.locator);
    const key = result.verdict === "errored" ? `${result.cause}` : `${run.experimentId}\0${evalId}\0${result.cause}`;
    if (explained.has(key)) return [`${line}  ${color.dim(`like ${explained.get(key)}`)}`];
    if (explained.size >= MOST_EXPLAINED)
      return [`${line}  ${oneLine(result.cause ?? "", Math.max(20, width - Bun.stringWidth(line) - 2))}`];
    explained.set(key, locator);
    const outcome = evidence.outcome(slot);
    const kept = outcome.diagnostics?.some(({ code }) => code === "sandbox-kept");
    const misses = missLines(outcome, evidence.sourceLine(slot), { width: width - 2, strict: run.config.strict });
    const more = [`niceeval show ${locator}`, ...(kept ? [`niceeval sandbox enter ${locator}`] : [])];
    return [
      line,
      ...misses.map((miss) => `  ${miss}`),
      ...more.map((command) => `  ${color.dim("More:")} ${command}`),
      "",
    ];
  };
}

/** An aside goes to stderr. */
export function asideLines(event: Event<"warning" | "stopped" | "print">, width: number): string[] {
  if (event.type === "print") return [harmless(event.text)];
  if (event.type === "warning") return hanging(`${color.yellow("warning:")} `, mask(event.message), width);
  const phase = event.phase === "experiment.setup" ? " in experiment.setup" : "";
  const whose = event.experimentId ? `${event.experimentId} stopped${phase}. ` : "";
  // Not wrapped, so that a command in it can be copied.
  return [`${color.red("error:")} ${harmless(mask(whose + describeError(errorFrom(event.fault))))}`];
}

/** Without `--rerun`, an agent that is not pinned would be paid for the same turns again. */
function judgeAgainLine({ fingerprint }: RecordedSlot, command: string): string {
  return `${color.dim("Once the judge works, this keeps the turns:")} niceeval ${harmless(command)}${hasPin(fingerprint) ? "" : " --rerun"}`;
}

export function closingLines(
  { receipt, runs, lines }: Event<"end">,
  firstProblem: RecordedSlot | undefined,
  command: string,
  width: number,
): string[] {
  // With nothing recorded, the reason that was given is all there is to say.
  if (runs.every(({ summary, header }) => summary.notRecorded > 0 && summary.notRecorded === slotCount(header)))
    return [];
  const { completion, reused, unverified, confirm, costUSD, startedAt, completedAt } = receipt;
  const counts = (["passed", "failed", "errored", "skipped"] as const).filter(
    (verdict) => receipt[verdict] > 0 || verdict === "passed",
  );
  const facts = [
    counts.map((verdict) => `${formatCount(receipt[verdict])} ${verdict}`).join(", "),
    ...(receipt.notRecorded > 0 ? [`${formatCount(receipt.notRecorded)} not run`] : []),
    ...(receipt.softMisses > 0 ? [softMissText(receipt.softMisses)] : []),
    ...(reused > 0 ? [`${formatCount(reused)} carried`] : []),
    ...(costUSD ? [`${formatCost(costUSD)} spent`] : []),
    ...(receipt.knownCostUSD ? [`at least ${formatCost(receipt.knownCostUSD)} spent`] : []),
    formatDuration(Date.parse(completedAt) - Date.parse(startedAt)),
    ...(completion === "completed" ? [] : [completion]),
  ];
  const [first, second] = runs.map(({ header }) => header);
  // With no price, resuming under the same budget would only stop again.
  const unpriced =
    completion === "aborted" &&
    costUSD === null &&
    (first?.config.budget !== undefined || command.includes(" --budget "));
  const next =
    completion !== "completed"
      ? `${command} --resume`
      : firstProblem
        ? `show ${formatLocator(firstProblem.locator)}`
        : first && second
          ? `compare ${first.experimentId} ${second.experimentId}`
          : `show --run ${first?.id}`;
  return [
    // A run that stops on purpose has no pass rate to speak of, and its comparison decides.
    ...(lines
      ? []
      : [
          ...summaryTable(
            runs.map(({ header, summary }) => ({ experimentId: header.experimentId, summary })),
            width,
          ),
          "",
        ]),
    (receipt.exitCode === 0 ? color.green : color.red)(facts.join(" · ")),
    ...(unverified
      ? [`${formatCount(unverified)} unverified: carried though the agent is not pinned. Confirm with: ${confirm}`]
      : []),
    ...(completion === "completed" && firstProblem?.result.unknown === "judge"
      ? [judgeAgainLine(firstProblem, command)]
      : []),
    ...(lines ?? [`${color.dim(unpriced ? "Once the model has a price:" : "Next:")} niceeval ${harmless(next)}`]),
  ];
}

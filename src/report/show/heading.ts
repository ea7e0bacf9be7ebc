import type { AttemptSummary } from "../../analysis/attempt/summary.ts";
import type { RunInfo } from "../../analysis/results.ts";
import { OUTSIDE } from "../../model/outside.ts";
import type { EvidenceState } from "../../store/read/evidence.ts";
import { color } from "../color.ts";
import { formatGit, formatTime } from "../figures.ts";
import { attemptMark, hanging, mark, name, type Page } from "../layout.ts";

export function facts(...parts: (string | false | null | undefined)[]): string {
  return parts.filter(Boolean).join(", ");
}

export function runFacts({ id, startedAt, git, state, mode, shard }: RunInfo): string {
  return facts(
    `run ${id}`,
    formatTime(startedAt),
    git && `git ${formatGit(git)}`,
    mode !== "run" && mode,
    shard && `shard ${shard.index}/${shard.count}`,
    state !== "completed" && state,
  );
}

export function summaryMark(summary: AttemptSummary): string {
  return summary.state === "running" || summary.state === "unfinished" ? color.yellow("…") : attemptMark(summary);
}

/** What an attempt counts as, where its verdict does not say. */
function standing({ state, verdict, outcome, unknown, cause, first }: AttemptSummary): string {
  if (state !== "recorded") return facts(state === "unfinished" && `no verdict: ${cause}`);
  return facts(
    verdict === "errored" && outcome === "miss" && "counts as a miss",
    unknown && `unknown: ${OUTSIDE[unknown]}`,
    outcome === "unrated" && "no gate, so it is no part of a pass rate",
    first && `a retry: rates count ${first.locator}, which ${first.verdict}`,
  );
}

/** The first lines of each page about one attempt, which also name any evidence on that page that is damaged. */
export function attemptHeading(
  { summary, evidence }: { summary: AttemptSummary; evidence: Record<string, EvidenceState> },
  { width }: Page,
): string[] {
  const { verdict, evalId, experimentId, locator, attempt, origin, replayOf, reused, state } = summary;
  const where = facts(
    `experiment ${experimentId}`,
    attempt > 0 && `attempt #${attempt + 1}`,
    state !== "core-invalid" && formatTime(summary.startedAt),
    replayOf ? `replayed from ${replayOf}` : origin !== "executed" && origin,
    reused && `${reused} model answers reused`,
  );
  const damaged = Object.keys(evidence).filter((kind) => evidence[kind] === "invalid");
  const warn = (text: string): string[] => hanging(`${mark("errored")} `, text, width);
  return [
    `${summaryMark(summary)} ${color.bold(name(evalId))} ${state === "recorded" ? verdict : state}  ${locator}`,
    ...[where, standing(summary)].flatMap((text) => (text ? hanging("  ", text, width, 2).map(color.dim) : [])),
    ...(state === "core-invalid" ? warn("This attempt's record is damaged, so its verdict is unknown.") : []),
    ...(damaged.length > 0 ? warn(`Damaged evidence (invalid): ${damaged.join(", ")}.`) : []),
    ...(damaged.length > 0 || state === "core-invalid" ? ["  Check the rest of the store with: niceeval salvage"] : []),
  ];
}

/** What a page says in place of evidence that was not collected. */
export function absent(state: EvidenceState | undefined, what: string, { width }: Page): string[] {
  return state === "unavailable" ? hanging("", `unavailable: ${what}`, width) : [];
}

/** A tool's input or output as text. */
export function valueText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "");
}

import type { AttemptSummary } from "../../analysis/attempt/summary.ts";
import type { RunInfo } from "../../analysis/results.ts";
import type { EvidenceState } from "../../store/read/evidence.ts";
import { color } from "../color.ts";
import { formatGit, formatTime } from "../figures.ts";
import { hanging, mark, name, type Page } from "../layout.ts";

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

/** The first lines of each page about one attempt, which also name any evidence on that page that is damaged. */
export function attemptHeading(
  { summary, evidence }: { summary: AttemptSummary; evidence: Record<string, EvidenceState> },
  { width }: Page,
): string[] {
  const { verdict, evalId, experimentId, locator, attempt, origin, replayOf, state } = summary;
  const where = facts(
    `experiment ${experimentId}`,
    attempt > 0 && `attempt #${attempt + 1}`,
    state === "recorded" && formatTime(summary.startedAt),
    replayOf ? `replayed from ${replayOf}` : origin !== "executed" && origin,
  );
  const damaged = Object.keys(evidence).filter((kind) => evidence[kind] === "invalid");
  const warn = (text: string): string[] => hanging(`${mark("errored")} `, text, width);
  return [
    `${mark(verdict)} ${color.bold(name(evalId))} ${state === "recorded" ? verdict : state}  ${locator}`,
    ...hanging("  ", where, width, 2).map(color.dim),
    ...(state === "core-invalid" ? warn("This attempt's record is damaged, so its verdict is unknown.") : []),
    ...(damaged.length > 0 ? warn(`Damaged evidence (invalid): ${damaged.join(", ")}.`) : []),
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

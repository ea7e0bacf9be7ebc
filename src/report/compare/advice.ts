import type { Comparison } from "../../analysis/compare/compare.ts";
import { shellWord } from "../../analysis/shell-word.ts";

/** Where another judge or an edit stands in the way: a sentence, then the commands that grade both sides alike. */
export function replayAdvice({ rejudged, undoneByEdits, baseline, candidate }: Comparison): string[] {
  if (!rejudged && !undoneByEdits) return [];
  const { experimentId, id } = baseline.run;
  const own = experimentId === candidate.run.experimentId ? "" : ", once it has the candidate's judge";
  return [
    `To grade both alike, replay the baseline${rejudged ? own : ""}. If it is a file, import it first.`,
    `niceeval exp ${shellWord(experimentId)} --replay=${id}`,
    `niceeval compare latest ${candidate.run.id}`,
  ];
}

import { isFullRun } from "../../analysis/compare/sides.ts";
import { requireResults } from "../../analysis/selection.ts";
import { shellWord } from "../../analysis/shell-word.ts";
import { UserError } from "../../model/errors.ts";
import type { Store } from "../../store/db/store.ts";
import { experimentIdsOf, runsOf } from "../../store/read/runs.ts";
import { formatCount, plural } from "../../text/format.ts";
import { formatTime } from "../figures.ts";
import { name } from "../layout.ts";
import { table } from "../text.ts";

const LISTED = 30;

/** What `compare` says when it is given no name: the experiments, those that ran last first, and what to type. */
export function nothingNamed(store: Store): UserError {
  requireResults(store);
  const all = experimentIdsOf(store)
    .map((id) => ({ id, runs: runsOf(store, id).filter(isFullRun).toArray() }))
    .sort((a, b) => (b.runs[0]?.key ?? 0) - (a.runs[0]?.key ?? 0));
  const rows = all.slice(0, LISTED).map(({ id, runs }) => {
    const last = runs[0] ? `last on ${formatTime(runs[0].header.startedAt)}` : "";
    return [`  ${name(id)}`, plural(runs.length, "full run"), last];
  });
  const more = all.length > LISTED ? [`  … and ${formatCount(all.length - LISTED)} more`] : [];

  const [newer, older] = all.filter(({ runs }) => runs.length > 0).map(({ id }) => shellWord(id));
  const repeated = all.find(({ runs }) => runs.length > 1);
  const ways = [
    ...(older ? [`Two experiments: niceeval compare ${older} ${newer}`] : []),
    ...(repeated ? [`One against its run before: niceeval compare ${shellWord(repeated.id)}`] : []),
  ];
  return new UserError(["Name what to compare. These have results:", ...table(rows), ...more].join("\n"), {
    fix: ways.join("\n") || "A comparison needs two full runs. Make another with: niceeval exp",
  });
}

import { experimentIdsOf } from "../../store/read.ts";
import type { Store } from "../../store/store.ts";
import { openAttempt } from "../attempt.ts";
import { type EvalHistory, evalHistories } from "../history.ts";
import { type SourceFile, source } from "../source.ts";

export interface EvalRecord {
  /** One for each experiment that has run it. */
  histories: EvalHistory[];
  /** Its tags and its file, as its newest attempt saw them. */
  tags: string[];
  files: SourceFile[];
}

export function evalRecord(store: Store, evalId: string): EvalRecord {
  const histories = experimentIdsOf(store)
    .flatMap((experimentId) => evalHistories(store, experimentId, [evalId]))
    .filter(({ runs }) => runs.length > 0);
  const [newest] = histories
    .flatMap(({ runs }) => runs.at(-1)?.attempts ?? [])
    .filter(({ state }) => state === "recorded")
    .sort((a, b) => b.startedAt.localeCompare(a.startedAt));
  const files = newest ? source(openAttempt(store, newest.locator)).files.slice(0, 1) : [];
  return { histories, tags: newest?.tags ?? [], files };
}

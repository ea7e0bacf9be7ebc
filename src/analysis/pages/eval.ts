import { parseLocator } from "../../model/locator.ts";
import type { Store } from "../../store/db/store.ts";
import { readSources } from "../../store/read/evidence.ts";
import { experimentIdsOf } from "../../store/read/runs.ts";
import { attemptAt } from "../../store/read/slots.ts";
import { evalFileOf, type SourceFile, sourceFile } from "../attempt/source.ts";
import { type EvalHistory, evalHistories } from "../history.ts";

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
  const stored = newest && attemptAt(store, parseLocator(newest.locator) ?? 0);
  const sources = stored && readSources(store, stored.fingerprint);
  const path = sources && evalFileOf(sources, evalId);
  return { histories, tags: newest?.tags ?? [], files: path ? [sourceFile(sources, path)] : [] };
}

import { resolve } from "node:path";
import type { Catalog } from "../../model/catalog.ts";
import { fromRoot, IRRELEVANT } from "./coverage.ts";
import { fileHashes } from "./file-hashes.ts";
import { keepList } from "./notes.ts";
import { LOG_LIKE, trackOutputs } from "./outputs.ts";
import { type Pin, readPins } from "./pin.ts";
import { printedTo } from "./printed-to.ts";
import { listTree, statsOf } from "./tree.ts";

/** The pins of one invocation, which can be read again as it runs. */
export interface PinReader {
  /** By experiment, as they were before any attempt. */
  pins: Map<string, Pin>;
  /** As they are now, apart from what the run itself has written. */
  again(): Promise<Map<string, Pin>>;
  /** Leaves notes for later runs. Until this is called, nothing is written. */
  save(ended: boolean): void;
  /** Looks once more for files that the run has written, and leaves its last notes. */
  close(): Promise<void>;
}

/** `since` is when the project began to load. `junit` is the file that the flag names. */
export async function openPins(root: string, catalog: Catalog, since: number, junit?: string): Promise<PinReader> {
  const reports = [...catalog.config.fileReporters.map(({ path }) => path), ...(junit ? [junit] : [])];
  const hashes = fileHashes(root);
  const outputs = trackOutputs(
    root,
    hashes,
    since,
    reports.map((path) => fromRoot(root, path)),
  );
  const pins = await readPins(root, catalog, outputs);
  outputs.start();
  const reader: PinReader = {
    pins,
    again: () => readPins(root, catalog, outputs),
    save(ended) {
      for (const { name, lines } of new Set(pins.values())) keepList(root, name, lines);
      hashes.save();
      outputs.save(ended);
    },
    async close() {
      await reader.again().catch(() => {});
      reader.save(true);
    },
  };
  return reader;
}

/** When a file that a pin would cover was last saved, in milliseconds since the epoch. */
export async function lastSavedAt(root: string): Promise<number> {
  const isPrintedTo = printedTo();
  const { paths, unhashed } = await listTree(root);
  let last = 0;
  for (const path of [".env", ...paths, ...unhashed.keys()]) {
    const stats = IRRELEVANT.test(path) || LOG_LIKE.test(path) ? undefined : statsOf(resolve(root, path));
    if (stats && !isPrintedTo(stats)) last = Math.max(last, stats.ctimeMs);
  }
  return last;
}

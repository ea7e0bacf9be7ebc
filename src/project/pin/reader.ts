import { resolve } from "node:path";
import type { Catalog } from "../../model/catalog.ts";
import { fromRoot, IRRELEVANT, isLabelFile } from "./coverage.ts";
import { fileHashes } from "./file-hashes.ts";
import { isLog } from "./file-kinds.ts";
import { inputsAmong } from "./new-files.ts";
import { trackOutputs } from "./outputs.ts";
import { type Pin, readPins } from "./pin.ts";
import type { Hashes } from "./pinned-list.ts";
import { printedTo } from "./printed-to.ts";
import { listTree, statsOf } from "./tree.ts";
import { environmentHashes } from "./whole-environment.ts";

/** The pins of one invocation, which can be read again as it runs. */
export interface PinReader {
  /** By experiment, as they were before any attempt. */
  pins: Map<string, Pin>;
  /** As they are now, apart from what the run itself has written. */
  again(): Promise<Map<string, Pin>>;
  /** Leaves notes for later runs. Until this is called, nothing is written. */
  save(ended: boolean): void;
  /** Looks once more for files that the run has written, and leaves its last notes. */
  finish(): Promise<void>;
  /** The same, after the project's own reporters have run. What has changed since the last look is theirs. */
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
  let known: Hashes | undefined;
  const environment = (): Hashes => (known ??= environmentHashes(root, process.env));
  const pins = await readPins(root, catalog, outputs, environment);
  outputs.startRun(inputsAmong([...new Set(pins.values())]));
  const reader: PinReader = {
    pins,
    again: () => readPins(root, catalog, outputs, environment),
    save(ended) {
      for (const pin of new Set(pins.values())) for (const list of [pin.files, pin.environment]) list.keep();
      hashes.save();
      outputs.save(ended);
    },
    async finish() {
      await reader.again().catch(() => {});
      reader.save(true);
    },
    close() {
      outputs.startReports();
      return reader.finish();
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
    const stats =
      IRRELEVANT.test(path) || isLog(path) || isLabelFile(root, path) ? undefined : statsOf(resolve(root, path));
    if (stats && !isPrintedTo(stats)) last = Math.max(last, stats.ctimeMs);
  }
  return last;
}

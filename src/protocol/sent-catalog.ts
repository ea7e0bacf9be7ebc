// A catalog as it travels. The evals of one file would each repeat its `file` and `source`, which is half of a large catalog.
import type { Catalog, CatalogEval } from "../model/catalog.ts";

type OfFile = "file" | "source";

/** It has a `file` and a `source` unless they are those of the eval before it. */
export type SentEval = Omit<CatalogEval, OfFile> & Partial<Pick<CatalogEval, OfFile>>;

export interface SentCatalog extends Omit<Catalog, "evals"> {
  evals: SentEval[];
}

/** Fills in what was left out, in place. */
export function receivedCatalog(sent: SentCatalog): Catalog {
  let before: SentEval | undefined;
  for (const entry of sent.evals) {
    entry.file ??= before?.file;
    entry.source ??= before?.source;
    before = entry;
  }
  return sent as Catalog;
}

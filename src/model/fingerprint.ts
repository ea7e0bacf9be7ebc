/**
 * All that an attempt's result depends on, as `setup.source.row`.
 *
 * `setup` and `source` each name a stored `Ingredients` map: the first holds the experiment's side (agent, model,
 * sandbox, `inputs`), the second the eval's own files and data. A `file PATH` ingredient's value names that file's
 * stored text. `row` is the hash of the eval's own row of a dataset, or empty.
 */
export type Fingerprint = string;

export interface FingerprintParts {
  setup: string;
  source: string;
  row: string;
}

export function joinFingerprint({ setup, source, row }: FingerprintParts): Fingerprint {
  return `${setup}.${source}.${row}`;
}

export function splitFingerprint(fingerprint: Fingerprint): FingerprintParts {
  const [setup = "", source = "", row = ""] = fingerprint.split(".");
  return { setup, source, row };
}

/** The part that the eval's own source and data make. */
export function ownPart(fingerprint: Fingerprint): string {
  return fingerprint.slice(fingerprint.indexOf(".") + 1);
}

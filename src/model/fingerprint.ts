/**
 * All that is known in advance of what a result depends on: `setup.source.row`, and then `.pin.own` if its agent is pinned.
 *
 * - `setup` names a stored `Ingredients` map of the experiment's side: its code, agent, model, sandbox and judge.
 * - `source` names one of the eval's side: its file, and what that imports and loads.
 * - `row` is the hash of the eval's own row of a dataset, or empty.
 * - `pin` is a hash of the project's other files, and of the values in `.env`.
 * - `own` is a hash of the files that belong to the eval without being imported, such as its fixture.
 */
export type Fingerprint = string;

export interface FingerprintParts {
  setup: string;
  source: string;
  row: string;
  pin?: string;
  own?: string;
}

export function joinFingerprint({ setup, source, row, pin, own = "" }: FingerprintParts): Fingerprint {
  return pin === undefined ? `${setup}.${source}.${row}` : `${setup}.${source}.${row}.${pin}.${own}`;
}

export function splitFingerprint(fingerprint: Fingerprint): FingerprintParts {
  const [setup = "", source = "", row = "", pin, own] = fingerprint.split(".");
  return { setup, source, row, pin, own };
}

export function hasPin(fingerprint: Fingerprint): boolean {
  const afterSource = fingerprint.indexOf(".", fingerprint.indexOf(".") + 1);
  return fingerprint.includes(".", afterSource + 1) && afterSource >= 0;
}

/** Without the pin, which holds a machine's own settings and stray files. Any checkout of one commit gives the same. */
export function sharedPart(fingerprint: Fingerprint): Fingerprint {
  return joinFingerprint({ ...splitFingerprint(fingerprint), pin: undefined });
}

/** A `setup` is three hashes, so that a replay can keep a recording's version and take today's judge. */
export interface SetupParts {
  agent: string;
  version: string;
  judge: string;
}

export function joinSetup({ agent, version, judge }: SetupParts): string {
  return version || judge ? `${agent}~${version}~${judge}` : agent;
}

export function splitSetup(setup: string): SetupParts {
  const [agent = "", version = "", judge = ""] = setup.split("~");
  return { agent, version, judge };
}

/** The ingredient that holds what an agent's `version` gave. */
export const AGENT_VERSION = "agent version";

/** The ingredient that holds the hash of a whole list that was given to `defineEvals`. */
export const ALL_ROWS = "its list of rows";

/** The paths of the ingredients of one kind: `file` for `file evals/a.eval.ts`. */
export function pathsOf(ingredients: Record<string, string> = {}, kind: string): string[] {
  const prefix = `${kind} `;
  return Object.keys(ingredients)
    .filter((name) => name.startsWith(prefix))
    .map((name) => name.slice(prefix.length));
}

// Says in words how two fingerprints differ.
import { AGENT_VERSION, ALL_ROWS, type Fingerprint, splitFingerprint } from "../../model/fingerprint.ts";
import type { Ingredients } from "../../model/hash.ts";
import { WHOLE_ENVIRONMENT } from "../../project/pin/variable-hashes.ts";
import { clip } from "../../secrets/mask.ts";
import { formatCount } from "../../text/format.ts";

export function listed(changes: readonly string[]): string {
  return `${changes.slice(0, 3).join("; ")}${changes.length > 3 ? `; and ${formatCount(changes.length - 3)} more` : ""}`;
}

/** A path, a `$NAME` or the agent's version, as the subject of a sentence. */
export function subjectOf(name: string): string {
  if (name === WHOLE_ENVIRONMENT) return "the environment";
  if (name.startsWith("$")) return `variable ${name.slice(1)}`;
  return name === AGENT_VERSION ? name : `file ${name}`;
}

/** Names the files and fields in which two fingerprints differ. `pinned` has what differs between their pins. */
export function whatChanged(
  before: Fingerprint,
  after: Fingerprint,
  { ingredients }: { ingredients(name: string): Ingredients | undefined },
  pinned: readonly string[] = [],
): string {
  const [was, is] = [splitFingerprint(before), splitFingerprint(after)];
  const changes = (["source", "setup"] as const).flatMap((part) =>
    was[part] === is[part] ? [] : differences(ingredients(was[part]) ?? {}, ingredients(is[part]) ?? {}),
  );
  if (was.row !== is.row) changes.unshift("its row changed");
  if (changes.length + pinned.length > 0)
    return listed(changes.length > 0 ? [...new Set([...changes, ...pinned])] : pinned);
  if (was.setup !== is.setup || was.source !== is.source) return "a secret in its settings changed";
  if (was.pin === undefined) return "its last result was not pinned";
  return is.pin === undefined ? "its last result was pinned, and the agent is not" : "a file of the project changed";
}

/** To a person, each of these is a file. */
function asFiles(ingredients: Ingredients): Ingredients {
  return Object.fromEntries(
    Object.entries(ingredients).map(([name, value]) => [name.replace(/^(data|list|rows|lockfile) /, "file "), value]),
  );
}

function differences(...sides: [Ingredients, Ingredients]): string[] {
  const [before, after] = [asFiles(sides[0]), asFiles(sides[1])];
  return Object.keys({ ...before, ...after }).flatMap((name) => {
    const [was, is] = [before[name], after[name]];
    if (was === is) return [];
    if (name === ALL_ROWS) return `${name} changed`;
    if (was === undefined || is === undefined) return `${name} was ${was === undefined ? "added" : "removed"}`;
    return name.startsWith("file ") ? `${name} changed` : `${name} changed from ${clip(was, 60)} to ${clip(is, 60)}`;
  });
}

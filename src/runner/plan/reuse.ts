// Whether a slot runs or carries its earlier attempt, and why. Nothing here reads a file or the store.
import { type Fingerprint, splitFingerprint } from "../../model/fingerprint.ts";
import type { Ingredients } from "../../model/hash.ts";
import { clip } from "../../secrets/mask.ts";
import type { Earlier } from "../../store/read/history.ts";
import { formatCount } from "../../text/format.ts";
import type { Reuse } from "../options.ts";

export interface Decision {
  origin: "executed" | "carried" | "accepted";
  reason: string;
  /** Carried although its agent may have changed unseen. */
  unverified?: boolean;
}

/** How things stand today. */
export interface Present {
  reuse: Reuse;
  /** The run that `--resume` goes on from. */
  resumeFrom: { key: number; evalIds: ReadonlySet<string> } | undefined;
  ingredients(hash: string): Ingredients | undefined;
  hashOfFile(path: string): string;
}

const run = (reason: string): Decision => ({ origin: "executed", reason });
const NEW = run("no earlier result");
const UNVERIFIED = "passed last time, but the agent is not pinned";

export function decide(
  evalId: string,
  fingerprint: Fingerprint,
  pinned: boolean,
  earlier: Earlier | undefined,
  present: Present,
): Decision {
  if (!earlier) return NEW;
  const { reuse, resumeFrom } = present;
  const { verdict } = earlier.result;
  if (reuse === "none") return run("--rerun all");
  if (verdict === "errored" || verdict === "skipped") return run(`${verdict} last time`);
  if (earlier.watched) return run("its last result came from --watch");

  const accepted = earlier.acceptedFiles(fingerprint);
  if (!accepted && earlier.fingerprint !== fingerprint)
    return run(whatChanged(earlier.fingerprint, fingerprint, present));
  const changed = changedFiles(accepted ?? earlier.result.files, present);
  if (changed.length > 0) return run(listed(changed.map((path) => `file ${path} changed`)));
  if (reuse === "passed" && verdict === "failed") return run("failed last time");

  const resumed = resumeFrom !== undefined && earlier.runKey >= resumeFrom.key;
  // Whatever that run meant to carry, it carried from its start.
  if (!resumed && !accepted && resumeFrom?.evalIds.has(evalId)) return run("the unfinished run had not reached it");

  const origin = accepted ? "accepted" : "carried";
  if (pinned) return { origin, reason: accepted ? "accepted for this fingerprint" : "unchanged" };
  if (resumed && earlier.reason !== UNVERIFIED) return { origin, reason: "resumed" };
  if (resumed || reuse === "passed") return { origin, reason: UNVERIFIED, unverified: true };
  return run("the agent is not pinned: give it a `version`, or the experiment `inputs`");
}

export function changedFiles(
  files: Record<string, string> | undefined,
  { hashOfFile }: Pick<Present, "hashOfFile">,
): string[] {
  return files ? Object.keys(files).filter((path) => hashOfFile(path) !== files[path]) : [];
}

function listed(changes: string[]): string {
  return `${changes.slice(0, 3).join("; ")}${changes.length > 3 ? `; and ${formatCount(changes.length - 3)} more` : ""}`;
}

/** Names the files and fields in which two fingerprints differ. */
export function whatChanged(
  before: Fingerprint,
  after: Fingerprint,
  { ingredients }: Pick<Present, "ingredients">,
): string {
  const [was, is] = [splitFingerprint(before), splitFingerprint(after)];
  const changes = (["source", "setup"] as const).flatMap((part) =>
    was[part] === is[part] ? [] : differences(ingredients(was[part]) ?? {}, ingredients(is[part]) ?? {}),
  );
  if (was.row !== is.row) changes.unshift("its row changed");
  return listed([...new Set(changes)]) || "a secret in its settings changed";
}

function differences(before: Ingredients, after: Ingredients): string[] {
  return Object.keys({ ...before, ...after }).flatMap((name) => {
    const [was, is] = [before[name], after[name]];
    if (was === is) return [];
    if (was === undefined || is === undefined) return `${name} was ${was === undefined ? "added" : "removed"}`;
    const isHash = /^(file|data|input|lockfile) /.test(name);
    return isHash ? `${name} changed` : `${name} changed from ${clip(was, 60)} to ${clip(is, 60)}`;
  });
}

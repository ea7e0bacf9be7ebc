// What the planner decides for a slot, and what it is told of today.
import type { Ingredients } from "../../model/hash.ts";
import type { RunHeader } from "../../model/run.ts";
import type { Earlier } from "../../store/read/history.ts";
import type { Reuse } from "../options.ts";
import type { PlannedEval } from "./plan.ts";

export interface Decision {
  origin: "executed" | "carried" | "accepted";
  reason: string;
  /** Its agent may have changed unseen since its turns were made. */
  unverified?: boolean;
  /** The earlier attempt lacked only its judge, or only the judge has changed, so its turns serve again. */
  completes?: true;
  /** Only the grading changed, so `--replay` would spare the agent. */
  replayable?: true;
  /** Where nothing but the pin stops a result from being carried: the paths and `$NAME`s that changed. */
  unpinnedBy?: Changes;
}

/** What became of each path or `$NAME`. */
export type Changes = ReadonlyMap<string, string>;

/** How things stand today, for one experiment. */
export interface Present {
  reuse: Reuse;
  /** The run that `--resume` goes on from. `treeChanged` is known only where there is no pin to tell. */
  resumeFrom?: { key: number; evalIds: ReadonlySet<string>; reuse: RunHeader["reuse"]; treeChanged: boolean };
  ingredients(name: string): Ingredients | undefined;
  /** Of a file or folder by its path, or of a variable as `$NAME`. Undefined for a variable that does not count. */
  hashOf(name: string): string | undefined;
  /** The variables that differ from the whole environment with that hash. It is empty if their list has gone. */
  variablesChangedSince(list: string): Changes;
  /** What counts for the eval, and differs from the list of pinned files with that name. */
  changesSince(list: string | undefined, of: PlannedEval): Changes;
}

export const run = (reason: string): Decision => ({ origin: "executed", reason });

/** Reports know such a slot by the first word of its reason. */
export const UNVERIFIED = "unverified";
export const isUnverified = ({ reason }: Earlier): boolean => reason?.startsWith(UNVERIFIED) === true;

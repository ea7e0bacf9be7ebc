import type { FileChange } from "../../model/attempt.ts";
import { UserError } from "../../model/errors.ts";
import type { Leftover } from "../../model/workspace.ts";
import type { EvidenceState } from "../../store/read/evidence.ts";
import { nearest } from "../../text/nearest.ts";
import { leftoversOf } from "./files.ts";
import type { OpenAttempt } from "./open.ts";
import type { AttemptSummary } from "./summary.ts";

/** The data of `show @locator --diff`. */
export interface Changes {
  summary: AttemptSummary;
  evidence: Record<"diff" | "leftovers", EvidenceState>;
  files: FileChange[];
  leftovers: Leftover[];
}

/** The files that the agent changed, or the one at `path`. */
export function changes(attempt: OpenAttempt, path?: string): Changes {
  const { read, summary } = attempt;
  const { state, value: all = [] } = read("diff");
  const files = path === undefined ? all : all.filter((file) => file.path === path.replace(/^\.\//, ""));
  if (path !== undefined && state === "recorded" && files.length === 0) {
    const near = nearest(
      path,
      all.map((file) => file.path),
      3,
    );
    throw new UserError(
      `The agent did not change "${path}".${near.length > 0 ? ` Nearest: ${near.join(", ")}.` : ""}`,
      {
        fix: `List what it changed with: niceeval show ${summary.locator} --diff`,
      },
    );
  }
  const leftovers = leftoversOf(attempt);
  return { summary, evidence: { diff: state, leftovers: leftovers.state }, files, leftovers: leftovers.value ?? [] };
}

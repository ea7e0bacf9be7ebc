import type { FileChange } from "../../model/attempt.ts";
import { UserError } from "../../model/errors.ts";
import type { EvidenceState } from "../../store/read/evidence.ts";
import { nearest } from "../../text/nearest.ts";
import type { OpenAttempt } from "./open.ts";
import type { AttemptSummary } from "./summary.ts";

/** The data of `show @locator --diff`. */
export interface Changes {
  summary: AttemptSummary;
  evidence: Record<"diff", EvidenceState>;
  files: FileChange[];
}

/** The files that the agent changed, or the one at `path`. */
export function changes({ read, summary }: OpenAttempt, path?: string): Changes {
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
  return { summary, evidence: { diff: state }, files };
}

import { type Followed, follower } from "../../analysis/attempt/follow.ts";
import { openAttempt } from "../../analysis/attempt/open.ts";
import { showDocument } from "../../analysis/overview.ts";
import { followedLines } from "../../report/show/follow.ts";
import { attemptHeading } from "../../report/show/heading.ts";
import type { Store } from "../../store/db/store.ts";
import { type PrintFlags, pageWidth, terminalSafeJson } from "../print.ts";

const POLL_MS = 100;

/** Prints what an attempt has done so far, and then each event as it is stored, until the attempt or its run has ended. */
export async function follow(store: Store, locator: string, { json, full }: PrintFlags): Promise<void> {
  const page = { width: pageWidth(), full: full === true };
  const since = follower();
  // One transaction, so that the last events are read together with the result.
  const look = store.transaction((): Followed[] => {
    const attempt = openAttempt(store, locator, { totals: false });
    if (attempt.summary.state === "running") return since(attempt);
    return [...since(attempt), { type: "end", summary: openAttempt(store, locator).summary }];
  });
  const { summary } = openAttempt(store, locator);
  if (!json && summary.state === "running")
    console.log([...attemptHeading({ summary, evidence: {} }, page), ""].join("\n"));
  for (; ; await Bun.sleep(POLL_MS)) {
    for (const followed of look()) {
      console.log(
        json
          ? terminalSafeJson(JSON.stringify(showDocument("follow", followed)))
          : followedLines(followed, page).join("\n"),
      );
      if (followed.type === "end") return;
    }
  }
}

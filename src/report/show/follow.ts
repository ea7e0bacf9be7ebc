import type { Followed } from "../../analysis/attempt/follow.ts";
import { formatCost, formatDuration } from "../../text/format.ts";
import { color } from "../color.ts";
import { hanging, name, type Page } from "../layout.ts";
import { draw, modelCallEntries, turnEntries } from "./execution.ts";
import { attemptHeading, facts } from "./heading.ts";

export function followedLines(followed: Followed, page: Page): string[] {
  const all = Number.POSITIVE_INFINITY;
  switch (followed.type) {
    case "turn":
      return draw(turnEntries(followed.turn, followed.index, followed.turn.session > 0), all, page);
    case "model-call":
      return draw(modelCallEntries(followed.call, followed.index), all, page);
    case "judge-answer": {
      const { model, durationMs, usage, reused } = followed.call;
      const cost = reused ? "reused" : usage && formatCost(usage.costUSD);
      return [color.bold(name(facts(`Judge: ${followed.call.name}`, model, formatDuration(durationMs), cost)))];
    }
    case "damaged":
      return ["An event is damaged (invalid). Check the store with: niceeval salvage"];
    case "restarted":
      return ["", "The attempt was lost, and has started again.", ""];
    case "end": {
      const { summary } = followed;
      return [
        "",
        ...attemptHeading({ summary, evidence: {} }, page),
        ...(summary.cause && summary.state === "recorded" ? hanging("  ", summary.cause, page.width, 3) : []),
        `Next: niceeval show ${summary.locator}`,
      ];
    }
  }
}

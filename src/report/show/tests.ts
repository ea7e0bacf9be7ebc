import type { AssertionRecord, TestLine } from "../../model/attempt.ts";
import { formatCount, plural } from "../../text/format.ts";
import { color } from "../color.ts";
import { firstOf, hanging, limit, mark, type Page } from "../layout.ts";
import { oneLine } from "../text.ts";

const WORST_FIRST: TestLine["status"][] = ["failed", "skipped", "passed"];

/** A line for each test that a verifier ran, those that did not pass first. */
export function testLines(assertions: readonly AssertionRecord[], page: Page): string[] {
  return assertions.flatMap(({ name, tests }) => {
    if (!tests?.length) return [];
    const passed = tests.filter(({ status }) => status === "passed").length;
    const sorted = WORST_FIRST.flatMap((status) => tests.filter((test) => test.status === status));
    return [
      `${oneLine(name, page.width - 30)}: ${formatCount(passed)} of ${plural(tests.length, "test")} passed`,
      ...firstOf(sorted, limit(page, 8), (shown) =>
        shown.flatMap((test, index) => [
          ...hanging(`  ${mark(test.status)} `, test.name, page.width, limit(page, 2)),
          ...(test.message && test.status !== "passed" && index < limit(page, 3)
            ? hanging("    ", test.message, page.width, limit(page, 2)).map(color.dim)
            : []),
        ]),
      ),
    ];
  });
}

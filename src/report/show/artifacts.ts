import type { Artifacts } from "../../analysis/attempt/files.ts";
import { plural } from "../../text/format.ts";
import { color } from "../color.ts";
import { firstOf, limit, name, type Page, paragraphs } from "../layout.ts";
import { table } from "../text.ts";
import { absent, attemptHeading } from "./heading.ts";

export function artifactsPage(data: Artifacts, page: Page, savedIn: string | undefined): string[] {
  const { files, evidence, summary } = data;
  const rows = firstOf(files, limit(page, 50), (shown) =>
    table(
      shown.map(({ path, size, kept }) => [
        plural(size, "byte"),
        name(path),
        kept ? "" : color.dim("too large to keep"),
      ]),
      "rll",
    ),
  );
  const kept = files.filter((file) => file.kept).length;
  const next =
    savedIn === undefined
      ? `Save them with: niceeval show ${summary.locator} --artifacts=DIR`
      : `Saved ${plural(kept, "file")} in ${name(savedIn)}`;
  return paragraphs(
    attemptHeading(data, page),
    absent(evidence.artifacts, "it kept no files. Name them in the eval's `artifacts`.", page),
    rows,
    kept > 0 ? [next] : [],
  );
}

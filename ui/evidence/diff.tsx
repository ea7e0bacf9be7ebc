import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import type { FileChange } from "../../src/model/attempt.ts";
import { formatCount, plural } from "../../src/text/format.ts";
import { matcher, Search } from "../parts/filters.tsx";
import { Card } from "../parts/layout.tsx";
import { Virtual } from "../parts/virtual.tsx";
import { useParam } from "../shell/route.ts";
import { Missing } from "./missing.tsx";

type Row = FileChange | { text: string; kind?: string; number?: number };

function rowsOf(file: FileChange): Row[] {
  if (file.patch === undefined) return [file, { text: "Binary or very large: there is no patch.", kind: "hunk" }];
  const lines = file.patch.trimEnd().split("\n");
  const start = lines.findIndex((line) => line.startsWith("@@"));
  let number = 0;
  const rows = (start < 0 ? [] : lines.slice(start)).map((text): Row => {
    const hunk = text.match(/^@@ -\S+ \+(\d+)/);
    if (hunk) number = Number(hunk[1]);
    if (hunk || text.startsWith("\\")) return { text, kind: "hunk" };
    if (text.startsWith("-")) return { text, kind: "failed" };
    return { text, number: number++, kind: text.startsWith("+") ? "passed" : undefined };
  });
  return [file, ...rows];
}

export function Diff({ attempt: { changes, evidence } }: { attempt: AttemptPage }): VNode {
  const query = useParam("find");
  const rows = useMemo(() => changes.filter(({ path }) => matcher(query)(path)).flatMap(rowsOf), [changes, query]);
  if (changes.length === 0) {
    return (
      <Card>
        <Missing state={evidence.diff}>
          {evidence.diff === "recorded"
            ? "The agent changed no files."
            : "No diff was collected (unavailable). Only attempts in a sandbox have one."}
        </Missing>
      </Card>
    );
  }
  return (
    <Card title={`${plural(changes.length, "file")} changed`} tools={<Search label="Find a file" param="find" />}>
      <Virtual items={rows} label="Diff" height={20}>
        {(row) =>
          "path" in row ? (
            <div class="turn inline">
              <strong class="clipped">{row.path}</strong>
              <span class="muted">{row.change}</span>
              <span class="muted end">
                +{formatCount(row.additions)} −{formatCount(row.deletions)}
              </span>
            </div>
          ) : (
            <div class={`line ${row.kind ?? ""}`}>
              <span>{row.number}</span>
              <pre>{row.text}</pre>
            </div>
          )
        }
      </Virtual>
    </Card>
  );
}

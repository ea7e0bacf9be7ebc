import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { formatCount, plural } from "../../src/text/format.ts";
import { matcher, Search } from "../parts/filters.tsx";
import { Card } from "../parts/layout.tsx";
import { Text } from "../parts/text.tsx";
import { Virtual } from "../parts/virtual.tsx";
import { useParam } from "../shell/route.ts";
import { type ChangedFile, linesOf, withRenames } from "./changed-files.ts";
import { Missing } from "./missing.tsx";

/** A longer line starts folded. */
const LONGEST_LINE = 2000;

type Row = ChangedFile | { text: string; kind?: string; number?: number };

function rowsOf(file: ChangedFile): Row[] {
  if (file.from !== undefined) return [file];
  if (file.patch === undefined) return [file, { text: "Binary or very large: there is no patch.", kind: "hunk" }];
  const { header, body } = linesOf(file);
  const modes = header.filter((line) => /^(old|new) mode /.test(line)).map((text) => ({ text, kind: "hunk" }));
  let number = 0;
  const rows = body.map((line): Row => {
    // Marked as git marks it, or a change of line ends would look like none.
    const text = line.replace(/\r$/, "^M");
    const hunk = text.match(/^@@ -\S+ \+(\d+)/);
    if (hunk) number = Number(hunk[1]);
    if (hunk || text.startsWith("\\")) return { text, kind: "hunk" };
    if (text.startsWith("-")) return { text, kind: "failed" };
    return { text, number: number++, kind: text.startsWith("+") ? "passed" : undefined };
  });
  return [file, ...modes, ...rows];
}

/** What the sends left outside the workspace. */
function Leftovers({ leftovers }: Pick<AttemptPage, "leftovers">): VNode | null {
  const lines = leftovers.map((left) =>
    left.type === "process"
      ? `still running: ${left.command}`
      : `written: ${left.path}${left.files ? ` (${plural(left.files, "file")})` : ""}`,
  );
  if (lines.length === 0) return null;
  return (
    <Card title="Left outside the workspace">
      <div class="padded">
        <Text value={lines.join("\n")} />
      </div>
    </Card>
  );
}

export function Diff({ attempt }: { attempt: AttemptPage }): VNode {
  return (
    <>
      <Changes attempt={attempt} />
      <Leftovers leftovers={attempt.leftovers} />
    </>
  );
}

function Changes({ attempt: { changes, evidence } }: { attempt: AttemptPage }): VNode {
  const query = useParam("find");
  const files = useMemo(() => withRenames(changes), [changes]);
  const rows = useMemo(
    () => files.filter(({ path, from }) => matcher(query)(path, from)).flatMap(rowsOf),
    [files, query],
  );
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
    <Card title={`${plural(files.length, "file")} changed`} tools={<Search label="Find a file" param="find" />}>
      <Virtual items={rows} label="Diff" height={20}>
        {(row) =>
          "path" in row ? (
            <div class="turn inline">
              <strong class="wrapped">{row.from === undefined ? row.path : `${row.from} → ${row.path}`}</strong>
              <span class="muted">{row.from === undefined ? row.change : "renamed"}</span>
              <span class="muted end">
                {row.from === undefined && `+${formatCount(row.additions)} −${formatCount(row.deletions)}`}
              </span>
            </div>
          ) : (
            <div class={`line ${row.kind ?? ""}`}>
              <span>{row.number}</span>
              {row.text.length > LONGEST_LINE ? <Text value={row.text} /> : <pre>{row.text}</pre>}
            </div>
          )
        }
      </Virtual>
    </Card>
  );
}

import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { AttemptPage, WeighedAssertion } from "../../src/analysis/pages/attempt.ts";
import { Card } from "../parts/layout.tsx";
import { Fields, Text } from "../parts/text.tsx";
import { Mark, type State } from "../parts/verdict.tsx";
import { Virtual } from "../parts/virtual.tsx";
import { AssertionTitle, stateOf } from "./assertion.tsx";
import { Missing } from "./missing.tsx";

const TOKEN =
  /(\/\/.*|^\s*\/?\*.*)|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`(?:\\.|[^`\\])*`)|(?<![.\w])(import|from|export|default|const|let|async|await|function|return|if|else|for|of|new|throw|try|catch)\b/;
const TOKEN_KINDS = [undefined, "comment", "string", "keyword"];
const LONGEST_HIGHLIGHTED = 1000;

function highlighted(line: string): ComponentChildren {
  if (line.length > LONGEST_HIGHLIGHTED) return line;
  return line.split(TOKEN).map((part, index) => {
    const kind = TOKEN_KINDS[index % TOKEN_KINDS.length];
    return part && kind ? (
      <span key={index} class={kind}>
        {part}
      </span>
    ) : (
      part
    );
  });
}

/** Something to show below a line of source. */
interface Note {
  line?: number;
  state: State;
  draw: () => VNode;
}

type Row = Note | { number: number; text: string; missed?: State };

const isMiss = ({ state }: Note): boolean => state === "failed" || state === "errored";

export function Code({ path, text, notes = [] }: { path: string; text: string; notes?: Note[] }): VNode {
  const rows = useMemo(() => {
    const byLine = Map.groupBy(notes, ({ line }) => line);
    const lines = text ? text.trimEnd().split(/\r?\n/) : [];
    return [
      ...lines.flatMap((text, index): Row[] => {
        const own = byLine.get(index + 1) ?? [];
        return [{ number: index + 1, text, missed: own.find(isMiss)?.state }, ...own];
      }),
      ...notes.filter(({ line }) => !line || line > lines.length),
    ];
  }, [text, notes]);
  const isScript = /\.[cm]?[jt]sx?$/.test(path);
  return (
    <div class="code">
      <Virtual items={rows} label={path} height={20} reveal={rows.findIndex((row) => "text" in row && row.missed)}>
        {(row) =>
          "text" in row ? (
            <div class={`line ${row.missed ?? ""}`}>
              <span>{row.number}</span>
              <pre>{isScript ? highlighted(row.text) : row.text}</pre>
            </div>
          ) : (
            <div class={`note ${row.state}`}>{row.draw()}</div>
          )
        }
      </Virtual>
    </div>
  );
}

function assertionNote(assertion: WeighedAssertion): Note {
  const { line, outcome, received, reason } = assertion;
  const draw = (): VNode => (
    <>
      <AssertionTitle assertion={assertion} />
      {reason ? <Text prose value={reason} /> : outcome !== "passed" && <Fields fields={{ received }} />}
    </>
  );
  return { line, state: stateOf(assertion), draw };
}

/** The eval as it ran, with each assertion below the line that made it. */
export function AnnotatedSource({ attempt: { files, assertions, error, evidence } }: { attempt: AttemptPage }): VNode {
  // An assertion without a file is listed at the end of the first.
  const shown = files.length > 0 ? files : [{ path: "Assertions", state: evidence.source, text: null }];
  return (
    <div class="stack">
      {shown.map(({ path, state, text }, index) => {
        const notes = assertions.filter(({ file }) => (file ? file === path : index === 0)).map(assertionNote);
        if (error?.file === path) {
          const draw = (): VNode => (
            <div class="assertion">
              <Mark state="errored" />
              <Text prose value={error.message} />
            </div>
          );
          notes.push({ line: error.line, state: "errored", draw });
        }
        return (
          <Card key={path} title={path}>
            {text === null && <Missing state={state}>This source was not stored (unavailable).</Missing>}
            <Code path={path} text={text ?? ""} notes={notes} />
          </Card>
        );
      })}
    </div>
  );
}

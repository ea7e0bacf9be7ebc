import type { VNode } from "preact";
import type { AttemptSummary } from "../../src/analysis/attempt/summary.ts";
import { isReused } from "../../src/analysis/costs.ts";
import type { EvalHistory } from "../../src/analysis/history.ts";
import type { EvalRecord } from "../../src/analysis/pages/eval.ts";
import type { Cell } from "../../src/analysis/pages/grid.ts";
import { readingTexts } from "../../src/report/figures.ts";
import { plural } from "../../src/text/format.ts";
import type { Definition } from "../../src/viewer/definitions.ts";
import { Code } from "../evidence/source.tsx";
import { Card, Empty, Loaded, Notice } from "../parts/layout.tsx";
import { CellLink, Tags } from "../parts/results.tsx";
import { Clipped, Table } from "../parts/table.tsx";
import { formatDate, Text } from "../parts/text.tsx";
import { stateOfAttempt } from "../parts/verdict.tsx";
import { useDocument } from "../shell/documents.ts";
import { href, hrefWith, useParam } from "../shell/route.ts";

function cellOf(attempt: AttemptSummary): Cell {
  const { locator, cause, origin, points, first } = attempt;
  const marks = { reused: isReused(origin), retried: first !== null };
  return { state: stateOfAttempt(attempt), locator, cause: cause ?? undefined, points: points ?? undefined, ...marks };
}

function History({ id, histories }: { id: string; histories: EvalHistory[] }): VNode {
  const rows = histories.flatMap(({ experimentId, runs }) => runs.map((run) => ({ experimentId, ...run })).reverse());
  if (rows.length === 0) {
    return (
      <Card title="History">
        <Empty command={`niceeval exp --all ${/^[\w./-]+$/.test(id) ? id : "EVAL"}`}>This eval has never run.</Empty>
      </Card>
    );
  }
  return (
    <Card title="History">
      <Table
        label="History"
        rows={rows}
        columns={[
          {
            label: "Experiment",
            width: 120,
            grow: 2,
            cell: ({ experimentId }) => <Clipped text={experimentId} />,
            sortBy: ({ experimentId }) => experimentId,
          },
          {
            label: "Attempts",
            width: rows.reduce(
              (most, { attempts }) => Math.max(most, 16 + attempts.length * (attempts[0]?.points ? 56 : 32)),
              80,
            ),
            grow: 1,
            cell: ({ attempts }) => (
              <div class="cells">
                {attempts.map((attempt) => (
                  <CellLink key={attempt.locator} cell={cellOf(attempt)} name={attempt.locator} />
                ))}
              </div>
            ),
          },
          {
            label: "Run",
            width: 112,
            cell: ({ runId, startedAt }) => <a href={href("runs", runId)}>{formatDate(startedAt)}</a>,
            sortBy: ({ startedAt }) => startedAt,
          },
          rows.some(({ attempts }) => readingTexts(attempts).length > 0) && {
            label: "Scores",
            width: 120,
            grow: 2,
            cell: ({ attempts }) => <Clipped text={readingTexts(attempts).join(", ")} />,
          },
          { label: "Changed", width: 110, cell: ({ changed }) => <Tags tags={changed} /> },
          {
            label: "Cause",
            width: 120,
            grow: 3,
            cell: ({ attempts }) => <Clipped muted text={attempts.find(({ cause }) => cause)?.cause} />,
          },
        ]}
      />
    </Card>
  );
}

function Files({ files }: { files: Definition["files"] }): VNode | null {
  const wanted = useParam("file");
  const shown = files.find(({ path }) => path === wanted) ?? files[0];
  if (!shown) return null;
  return (
    <>
      {files.length > 1 && (
        <div class="brief">
          <Card>
            <Table
              label="Files"
              rows={files}
              selected={(file) => file === shown}
              columns={[
                {
                  label: plural(files.length, "file"),
                  width: 200,
                  grow: 1,
                  cell: ({ path }) => <Clipped text={path} href={hrefWith({ file: path })} />,
                },
              ]}
            />
          </Card>
        </div>
      )}
      <Card title={shown.path}>
        {shown.text === null ? (
          <Empty>This file is binary or too large to show.</Empty>
        ) : (
          <Code key={shown.path} path={shown.path} text={shown.text} />
        )}
      </Card>
    </>
  );
}

/** The source that ran comes first. The file as it is today follows it only where that differs. */
function filesOf({ files: ran }: EvalRecord, definition: Definition | null | undefined): Definition["files"] {
  const today = (definition?.files ?? []).flatMap((file) => {
    const stored = ran.find(({ path }) => path === file.path);
    if (!stored) return [file];
    return stored.text === file.text ? [] : [{ ...file, path: `${file.path} (edited since it ran)` }];
  });
  return [...ran, ...today];
}

function Entry({ id, record }: { id: string; record: EvalRecord }): VNode {
  const answer = useDocument("definition", id);
  const definition = answer?.data;
  const absence = useDocument("absence", id)?.data;
  const hasRun = record.files.length > 0;
  if (answer && !definition && record.histories.length === 0) {
    return (
      <Card>
        <Empty command="niceeval list">There is no eval "{id}" in these results or in the project.</Empty>
      </Card>
    );
  }
  return (
    <>
      <div class="inline">
        <h1>{id}</h1>
        <Tags tags={hasRun ? record.tags : definition?.tags} />
        <a class="end" href={href("traces", id)}>
          Traces
        </a>
      </div>
      {absence && <Notice {...absence} />}
      {definition?.description && <p>{definition.description}</p>}
      <div class="columns">
        <div class="stack">
          {definition?.prompt && (
            <Card title="Prompt">
              <div class="padded">
                <Text prose value={definition.prompt} />
              </div>
            </Card>
          )}
          <Files files={filesOf(record, definition)} />
        </div>
        <History id={id} histories={record.histories} />
      </div>
    </>
  );
}

export function Eval({ id }: { id: string }): VNode {
  return <Loaded answer={useDocument("eval", id)}>{(record) => <Entry id={id} record={record} />}</Loaded>;
}

// A run's attempts one at a time, for a person to label.
import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { Share } from "../../src/labels/agreement.ts";
import { formatInterval, formatScore } from "../../src/report/figures.ts";
import { formatCount, formatPercent, plural } from "../../src/text/format.ts";
import type { Problem } from "../../src/viewer/definitions.ts";
import type { GivenLabel, Review as ReviewData } from "../../src/viewer/review.ts";
import { Transcript } from "../evidence/transcript.tsx";
import { Why } from "../evidence/why.tsx";
import { Switch } from "../parts/filters.tsx";
import { Card, Empty, Facts, Loaded, Notice } from "../parts/layout.tsx";
import { Clipped, Table } from "../parts/table.tsx";
import { Badge, stateOfAttempt } from "../parts/verdict.tsx";
import { sendLabel, useDocument } from "../shell/documents.ts";
import { href, hrefWith, setParams, useParam, usePinned } from "../shell/route.ts";

type Attempt = ReviewData["attempts"][number];

const shareText = (share: Share | null | undefined): string | undefined =>
  share ? `${formatPercent(share.value)} (${formatInterval(share.interval)}) of ${formatCount(share.of)}` : undefined;

function LabelFigures({ corrected, verdicts, judge, disagreements }: ReviewData): VNode {
  const rate = corrected && `${formatPercent(corrected.value)} (${formatInterval(corrected.interval)})`;
  const facts = {
    "Pass rate, corrected by labels": rate
      ? `${rate}${corrected.sampled ? "" : ", if they are a random sample"}`
      : "It needs 10 labels",
    "The verdicts agree": shareText(verdicts.agreement),
    "The judge agrees": shareText(judge.agreement),
    "The judge's kappa": judge.kappa && formatScore(judge.kappa.value),
  };
  return (
    <div class="brief">
      <Card title={plural(disagreements.length, "disagreement")}>
        <div class="padded">
          <Facts facts={facts} />
        </div>
        {disagreements.length > 0 && (
          <Table
            label="Disagreements"
            rows={disagreements}
            columns={[
              {
                label: "Eval",
                width: 130,
                grow: 1,
                cell: ({ evalId, locator }) => <Clipped text={evalId} href={hrefWith({ at: locator })} />,
              },
              { label: "Label", width: 190, cell: (row) => `${row.opinion}, unlike the ${row.with}` },
              {
                label: "Note",
                width: 130,
                grow: 2,
                cell: ({ by, assertion, note }) => (
                  <Clipped muted text={[by, assertion, note].filter(Boolean).join(": ")} />
                ),
              },
            ]}
          />
        )}
      </Card>
    </div>
  );
}

function Opinion({ attempt, give }: { attempt: Attempt; give: (label: GivenLabel) => void }): VNode {
  const note = useRef<HTMLTextAreaElement>(null);
  const button = (opinion: GivenLabel["opinion"], text: string): VNode => (
    <button
      type="button"
      data-key={opinion[0]}
      aria-pressed={attempt.mine?.opinion === opinion}
      onClick={() => give({ locator: attempt.locator, opinion, note: note.current?.value })}
    >
      {text} <kbd>{opinion[0]}</kbd>
    </button>
  );
  return (
    <Card title="Your label">
      <div class="stack tight padded">
        <label data-key="a">
          <span class="muted">
            A note, if you wish <kbd>a</kbd>, then <kbd>Esc</kbd>
          </span>
          <textarea ref={note} rows={2} defaultValue={attempt.mine?.note} />
        </label>
        <div class="inline">
          {button("pass", "Pass")}
          {button("fail", "Fail")}
        </div>
      </div>
    </Card>
  );
}

function Session({ id, review }: { id: string; review: ReviewData }): VNode {
  const { attempts, by } = review;
  const [wanted, blind] = [useParam("at"), useParam("blind") !== ""];
  const [problem, setProblem] = useState<Problem>();
  const current =
    attempts.find(({ locator }) => locator === wanted) ?? attempts.find(({ mine }) => !mine) ?? attempts[0];
  usePinned({ at: current?.locator });
  const answer = useDocument("attempt", current?.locator);
  if (!current) return <Empty>No attempt of this run passed or missed, so there is nothing to label.</Empty>;

  const index = attempts.indexOf(current);
  const step = (by: number): void => setParams({ at: (attempts[index + by] ?? current).locator });
  async function give(label: GivenLabel): Promise<void> {
    const error = await sendLabel(label);
    setProblem(error && { ...error, message: `The label was not kept. ${error.message}` });
    if (!error) step(1);
  }
  const labelled = attempts.filter(({ mine }) => mine).length;
  return (
    <>
      <div class="inline">
        <h1>{current.evalId}</h1>
        <span class="muted">
          {formatCount(index + 1)} of {formatCount(attempts.length)} in a random order · {formatCount(labelled)}{" "}
          labelled by {by}
        </span>
        <div class="inline end">
          <Switch param="blind" label="Hide verdicts" shortcut="v" />
          <button type="button" data-key="b" disabled={index === 0} onClick={() => step(-1)}>
            Back
          </button>
          <button type="button" data-key="n" disabled={index === attempts.length - 1} onClick={() => step(1)}>
            Next
          </button>
          <a href={href("runs", id)}>The run</a>
        </div>
      </div>
      {problem && <Notice {...problem} />}
      <Loaded answer={answer}>
        {(attempt) => (
          <div class="columns" key={current.locator}>
            <Card title="Transcript" tools={<Switch param="raw" label="Raw text" shortcut="r" />}>
              <Transcript attempt={attempt} />
            </Card>
            <div class="stack">
              <Opinion attempt={current} give={give} />
              {!blind && (
                <>
                  <div class="inline">
                    <Badge state={stateOfAttempt(attempt.summary)} />
                    <a href={href("attempt", current.locator)}>All of {current.locator}</a>
                  </div>
                  <Why attempt={attempt} judged />
                  <LabelFigures {...review} />
                </>
              )}
            </div>
          </div>
        )}
      </Loaded>
    </>
  );
}

export function Review({ id }: { id: string }): VNode {
  return <Loaded answer={useDocument("review", id)}>{(review) => <Session id={id} review={review} />}</Loaded>;
}

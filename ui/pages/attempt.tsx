import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { AttemptSummary } from "../../src/analysis/attempt/summary.ts";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { OUTSIDE } from "../../src/model/outside.ts";
import { formatPoints, readingTexts } from "../../src/report/figures.ts";
import { formatCost, formatDuration } from "../../src/text/format.ts";
import { Artifacts } from "../evidence/artifacts.tsx";
import { withRenames } from "../evidence/changed-files.ts";
import { Diff } from "../evidence/diff.tsx";
import { Logs } from "../evidence/logs.tsx";
import { Damaged, Missing } from "../evidence/missing.tsx";
import { ModelCalls } from "../evidence/model-calls.tsx";
import { AnnotatedSource } from "../evidence/source.tsx";
import { Transcript } from "../evidence/transcript.tsx";
import { Usage } from "../evidence/usage.tsx";
import { barsOf, Waterfall } from "../evidence/waterfall.tsx";
import { Why } from "../evidence/why.tsx";
import { Search, Switch } from "../parts/filters.tsx";
import { Card, Facts, Loaded, Tabs } from "../parts/layout.tsx";
import { Tags } from "../parts/results.tsx";
import { formatDate } from "../parts/text.tsx";
import { Badge, stateOfAttempt } from "../parts/verdict.tsx";
import { useDocument } from "../shell/documents.ts";
import { isExported } from "../shell/embedded.ts";
import { href, useParam } from "../shell/route.ts";

type Props = { attempt: AttemptPage };

function CopyPrompt({ prompt }: { prompt: string }): VNode {
  const [label, setLabel] = useState("Copy fix prompt");
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(prompt);
      setLabel("Copied");
    } catch {
      setLabel("Not allowed: see the Fix prompt tab");
    }
  }
  return (
    <button type="button" class="end" data-key="c" aria-live="polite" onClick={copy}>
      {label}
    </button>
  );
}

const isUnfinished = ({ state }: AttemptSummary): boolean => state === "running" || state === "unfinished";

/** What an attempt counts as, where its verdict does not say. */
function countsAs({ verdict, outcome, unknown, state }: AttemptSummary): string | false {
  if (state !== "recorded") return false;
  if (unknown) return `unknown: ${OUTSIDE[unknown]}`;
  return outcome === "unrated" ? "no part of the pass rate" : outcome === "miss" && verdict === "errored" && "a miss";
}

function Heading({ attempt: { summary, run, newer, siblings, fixPrompt } }: Props): VNode {
  const { evalId, origin, replayOf } = summary;
  const opinions = useDocument("opinions", isExported ? undefined : summary.locator)?.data;
  const attemptLink = (locator: string, text = locator): VNode => <a href={href("attempt", locator)}>{text}</a>;
  return (
    <>
      <div class="inline">
        {isUnfinished(summary) ? (
          <Badge state="not-recorded">{summary.state === "running" && !isExported ? "running" : "unfinished"}</Badge>
        ) : (
          <Badge state={stateOfAttempt(summary)} />
        )}
        <h1>{evalId}</h1>
        <code class="muted">{summary.locator}</code>
        <Tags tags={summary.tags} />
        {summary.state === "core-invalid" && <Badge state="errored">record damaged (core-invalid)</Badge>}
        <CopyPrompt prompt={fixPrompt} />
      </div>
      <Facts
        facts={{
          Experiment: summary.experimentId,
          Model: summary.usage?.model ?? run?.model,
          Run: run && <a href={href("runs", run.id)}>{formatDate(run.startedAt)}</a>,
          Eval: <a href={href("evals", evalId)}>History</a>,
          Points: summary.points && formatPoints(summary.points),
          "Agent's time": formatDuration(summary.agentMs),
          [isUnfinished(summary) ? "Agent's cost so far" : "Agent's cost"]: formatCost(summary.costUSD),
          "Judge's cost": summary.judgeCostUSD !== 0 && formatCost(summary.judgeCostUSD),
          "Counts as": countsAs(summary),
          Scores: readingTexts([summary]).join(", "),
          "Retry of":
            summary.first && attemptLink(summary.first.locator, `${summary.first.verdict}, which rates count`),
          "Model answers": summary.reused && `${summary.reused} from a recording`,
          Labels: opinions
            ?.map(
              ({ opinion, assertion, by, note }) =>
                `${opinion}${assertion ? ` on ${assertion}` : ""} (${[by, note].filter(Boolean).join(": ")})`,
            )
            .join("; "),
          Origin: origin !== "executed" && [origin, summary.reason].filter(Boolean).join(": "),
          "Replay of": replayOf && attemptLink(replayOf),
          "Newer result": newer && attemptLink(newer.locator, newer.verdict),
          Attempts: siblings.length > 1 && (
            <span class="inline">
              {siblings.map(({ locator, attempt, ...ended }) => (
                <a
                  key={locator}
                  href={href("attempt", locator)}
                  aria-current={locator === summary.locator && "page"}
                  aria-label={`Attempt ${attempt + 1}, ${ended.verdict}`}
                >
                  <Badge state={stateOfAttempt(ended)}>{`#${attempt + 1}`}</Badge>
                </a>
              ))}
            </span>
          ),
        }}
      />
    </>
  );
}

function Overview({ attempt }: Props): VNode {
  return (
    <>
      <Why attempt={attempt} />
      <div class="columns">
        {isUnfinished(attempt.summary) && attempt.modelCalls.length > 0 ? (
          <ModelCalls attempt={attempt} />
        ) : (
          <AnnotatedSource attempt={attempt} />
        )}
        <Card
          title="Transcript"
          tools={
            <>
              <Search label="Find in the transcript" param="find" />
              <Switch param="raw" label="Raw text" shortcut="r" />
            </>
          }
        >
          <Transcript attempt={attempt} />
        </Card>
      </div>
    </>
  );
}

function Timing({ attempt: { nodes, evidence } }: Props): VNode {
  return (
    <Card title="Phases, turns and spans" tools={<Search label="Find a span" param="find" />}>
      {nodes.length > 0 ? (
        <Waterfall label="Timing" bars={barsOf(nodes)} />
      ) : (
        <Missing state={evidence.steps}>No timing was collected (unavailable).</Missing>
      )}
    </Card>
  );
}

function FixPrompt({ attempt }: Props): VNode {
  return (
    <Card>
      <pre class="padded">{attempt.fixPrompt}</pre>
    </Card>
  );
}

function Evidence({ attempt }: Props): VNode {
  const changedFiles = useMemo(() => withRenames(attempt.changes).length, [attempt]);
  const overview = { id: "", label: "Overview", View: Overview };
  const tabs = [
    overview,
    { id: "diff", label: "Diff", count: changedFiles, View: Diff },
    ...(attempt.modelCalls.length > 0
      ? [{ id: "calls", label: "Model calls", count: attempt.modelCalls.length, View: ModelCalls }]
      : []),
    ...(attempt.counts.artifacts > 0
      ? [{ id: "artifacts", label: "Artifacts", count: attempt.counts.artifacts, View: Artifacts }]
      : []),
    { id: "timing", label: "Timing", View: Timing },
    { id: "usage", label: "Usage", View: Usage },
    { id: "logs", label: "Logs", count: attempt.logs.length, View: Logs },
    { id: "prompt", label: "Fix prompt", View: FixPrompt },
  ];
  const wanted = useParam("tab");
  const { id, View } = tabs.find(({ id }) => id === wanted) ?? overview;
  return (
    <>
      <Heading attempt={attempt} />
      <Damaged evidence={attempt.evidence} />
      <Tabs param="tab" tabs={tabs} current={id} />
      <View attempt={attempt} />
    </>
  );
}

export function Attempt({ id }: { id: string }): VNode {
  return <Loaded answer={useDocument("attempt", id)}>{(attempt) => <Evidence attempt={attempt} />}</Loaded>;
}

import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { RunPage, SlotRow } from "../../src/analysis/pages/run.ts";
import { originNotes, whyEmpty } from "../../src/report/attempt-notes.ts";
import {
  formatCostSum,
  formatGit,
  formatInterval,
  formatPercentiles,
  formatPoints,
  formatShare,
} from "../../src/report/figures.ts";
import { summaryNotes } from "../../src/report/summary-notes.ts";
import { formatCost, formatCount, formatDuration, plural } from "../../src/text/format.ts";
import { Choice, matcher, Search } from "../parts/filters.tsx";
import { Card, Facts, Loaded, Notice, Tabs } from "../parts/layout.tsx";
import { Counts, isLive, Progress, runNotes, stoppedEarly, Tags, tagsOf } from "../parts/results.tsx";
import { Clipped, Table } from "../parts/table.tsx";
import { asText, formatDate } from "../parts/text.tsx";
import { Badge, Mark, STATES } from "../parts/verdict.tsx";
import { useDocument } from "../shell/documents.ts";
import { isExported } from "../shell/embedded.ts";
import { href, hrefWith, useParam } from "../shell/route.ts";
import { Answers } from "./answers.tsx";
import { Against, Figures } from "./figures.tsx";
import { Matches } from "./matches.tsx";

const nonEmpty = (record: object = {}): string | false => Object.keys(record).length > 0 && asText(record, 0);

function Heading({ run, summary, resume }: RunPage): VNode {
  const { points, shortfall } = summary;
  const isCut = stoppedEarly({ run, summary });
  const passRate = isCut ? null : summary.passRate;
  const { config, state } = run;
  const notes = summaryNotes(isCut ? { ...summary, unknown: 0 } : summary);
  const labelled = useDocument("subject")?.data?.labelled;
  return (
    <>
      <div class="inline">
        <h1>{run.experimentId}</h1>
        <code class="muted">{run.id}</code>
        <Tags tags={runNotes(run)} />
        <div class="inline end">
          {labelled && <a href={href("review", run.id)}>Review</a>}
          <a href={href("compare", "", { b: run.id })}>Compare with another run</a>
        </div>
      </div>
      {config.description && <p>{config.description}</p>}
      {isLive(run) && <Progress summary={summary} />}
      {state !== "running" && state !== "completed" && (
        <Notice
          message={`This run ended early (${state}).`}
          fix={resume ? `To finish it: ${resume}` : "A later run has taken its place."}
        />
      )}
      <Card>
        <div class="stack padded">
          <Facts
            large
            facts={{
              "Pass rate": passRate && (
                <>
                  {formatShare(passRate)} <span class="muted">{formatInterval(passRate.interval)}</span>
                </>
              ),
              Points: !isCut && points && formatPoints(points),
              Attempts: <Counts summary={summary} />,
              Spent: formatCostSum(summary.spent),
              "Cost each": formatCost(summary.meanCostUSD),
              "Time p50/p95": formatPercentiles(summary.agentMs),
              Carried: summary.reused > 0 && formatCount(summary.reused),
            }}
          />
          <Facts
            facts={{
              Started: formatDate(run.startedAt),
              Agent: [config.agent, config.agentVersion].filter(Boolean).join(" "),
              Model: [config.model, config.reasoningEffort].filter(Boolean).join(", "),
              Commit: formatGit(run.git),
              Flags: nonEmpty(config.flags),
              Labels: nonEmpty(config.labels),
              "Did not hold": state !== "running" && !run.against && shortfall,
              "Not recorded":
                summary.notRecorded > 0 &&
                state !== "running" &&
                `${plural(summary.notRecorded, "slot")}: ${whyEmpty(run)}`,
            }}
          />
          {state !== "running" && notes.length > 0 && <p class="muted">{notes.join("; ")}.</p>}
        </div>
      </Card>
    </>
  );
}

function Causes({ causes }: RunPage): VNode {
  const chosen = useParam("cause");
  return (
    <div class="brief">
      <Card
        title="Why attempts did not pass"
        tools={chosen && <a href={hrefWith({ cause: undefined })}>Show all causes</a>}
      >
        <Table
          label="Causes"
          rows={causes}
          selected={({ cause }) => cause === chosen}
          columns={[
            { label: "Attempts", width: 76, align: "numeric", cell: ({ count }) => formatCount(count) },
            {
              label: "Cause",
              width: 200,
              grow: 1,
              cell: ({ cause, verdict }) => (
                <>
                  <Mark state={verdict} />
                  <Clipped text={cause} href={hrefWith({ cause })} />
                </>
              ),
            },
          ]}
        />
      </Card>
    </div>
  );
}

/** What a slot with no result is called, where that is not just "not recorded". */
function emptyName({ state, unfinished }: SlotRow, run: RunPage["run"]): string | undefined {
  if (unfinished) return isLive(run) ? "running" : "unfinished";
  return state === "not-recorded" && isLive(run) ? "to come" : undefined;
}

function Slots(page: RunPage): VNode {
  const { run, summary, slots } = page;
  const view = useParam("view");
  const [query, verdict, tag, cause] = [useParam("q"), useParam("verdict"), useParam("tag"), useParam("cause")];
  const tags = useMemo(() => tagsOf(slots), [slots]);
  const rows = useMemo(() => {
    const matches = matcher(query);
    return slots.filter(
      (slot) =>
        matches(slot.evalId, slot.locator, slot.cause) &&
        (!verdict || slot.state === verdict) &&
        (!tag || slot.tags?.includes(tag)) &&
        (!cause || (slot.cause ?? slot.state) === cause),
    );
  }, [slots, query, verdict, tag, cause]);
  const tools = (
    <>
      <Search label="Search attempts" />
      <Choice param="verdict" label="Verdict" any="Any verdict" options={STATES} />
      <Choice param="tag" label="Tag" any="Any tag" options={tags} />
    </>
  );
  if (view === "answers") return <Answers page={page} rows={rows} tools={tools} />;
  return (
    <Card title={plural(rows.length, "attempt")} tools={tools}>
      <Table
        label="Attempts"
        rows={rows}
        columns={[
          {
            label: "Verdict",
            width: 116,
            cell: (slot) => <Badge state={slot.state}>{emptyName(slot, run)}</Badge>,
            sortBy: ({ state }) => state,
          },
          {
            label: "Eval",
            width: 200,
            grow: 2,
            cell: ({ evalId, attempt, locator, ...slot }) => (
              <>
                <Clipped text={evalId} href={locator && href("attempt", locator)} />
                {(run.config.attempts > 1 || attempt > 0) && <span class="muted">#{attempt + 1}</span>}
                <Tags tags={[...originNotes(slot), ...(slot.unknown ? ["unknown"] : [])]} />
              </>
            ),
            sortBy: ({ evalId }) => evalId,
          },
          { label: "Cause", width: 160, grow: 3, cell: (slot) => <Clipped muted text={slot.cause} /> },
          summary.points !== null && {
            label: "Points",
            width: 80,
            align: "numeric",
            cell: ({ points }) => formatPoints(points ?? null),
            sortBy: ({ points }) => points?.earned,
          },
          {
            label: "Time",
            width: 76,
            align: "numeric",
            cell: ({ agentMs }) => agentMs !== undefined && formatDuration(agentMs),
            sortBy: ({ agentMs }) => agentMs,
          },
          {
            label: "Cost",
            width: 86,
            align: "numeric",
            cell: ({ locator, costUSD }) => locator && formatCost(costUSD),
            sortBy: ({ costUSD }) => costUSD,
          },
          { label: "Locator", width: 92, cell: ({ locator }) => <code class="muted">{locator}</code> },
        ]}
      />
    </Card>
  );
}

const VIEWS = [
  { id: "", label: "Attempts" },
  { id: "answers", label: "Answers" },
  // An exported page has no server to search it.
  ...(isExported ? [] : [{ id: "search", label: "Search" }]),
];

export function Run({ id }: { id: string }): VNode {
  const view = useParam("view");
  return (
    <Loaded answer={useDocument("run", id)}>
      {(page) => (
        <>
          <Heading {...page} />
          <Tabs param="view" tabs={VIEWS} current={view} />
          {view === "" && (
            <>
              {page.run.against && !page.run.against.confirms && <Against run={page.run} />}
              <Figures summary={page.summary} />
              {page.causes.length > 0 && <Causes {...page} />}
            </>
          )}
          {view === "search" ? <Matches {...page} /> : <Slots {...page} />}
        </>
      )}
    </Loaded>
  );
}

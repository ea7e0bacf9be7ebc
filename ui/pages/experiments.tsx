import type { VNode } from "preact";
import type { Group } from "../../src/analysis/pages/leaderboard.ts";
import { Loaded, Tabs } from "../parts/layout.tsx";
import { NoResults } from "../parts/results.tsx";
import { useDocument } from "../shell/documents.ts";
import { useParam, usePinned } from "../shell/route.ts";
import { EvalGrid } from "./grid.tsx";
import { inOrder, Standings } from "./standings.tsx";

/** No folder has this name, and an empty parameter would mean the default group. */
const TOP = "/";

function Results({ name, experimentIds }: Group): VNode {
  const start = useDocument("gridStart", name);
  const board = useDocument("leaderboard", name);
  const several = experimentIds.length > 1;
  const ranks = useDocument("ranks", several ? name : undefined);
  // The tests against the leader read every attempt, so they wait until the rest of the screen is there.
  const tested = useDocument("ranking", start && board && ranks && several ? name : undefined)?.data;
  const ranking = tested ?? ranks?.data;
  const rows = board?.data && inOrder(board.data, ranking);
  const order = rows?.map(({ run }) => run.experimentId) ?? experimentIds;
  return (
    <>
      <Loaded answer={board}>{() => <Standings group={name} rows={rows ?? []} ranking={ranking} />}</Loaded>
      <Loaded answer={start}>{(grid) => <EvalGrid group={name} start={grid} order={order} />}</Loaded>
    </>
  );
}

function Groups({ groups }: { groups: Group[] }): VNode {
  const wanted = useParam("group");
  const group = groups.find(({ name }) => (name || TOP) === wanted) ?? groups[0];
  usePinned({ group: group && (group.name || TOP) });
  if (!group) return <NoResults />;
  const tabs = groups.map(({ name, experimentIds }) => {
    return { id: name || TOP, label: name || "ungrouped", count: experimentIds.length };
  });
  return (
    <>
      {groups.length > 1 && <Tabs param="group" tabs={tabs} current={group.name || TOP} />}
      <Results key={group.name} {...group} />
    </>
  );
}

export function Experiments(): VNode {
  return (
    <>
      <h1>Experiments</h1>
      <Loaded answer={useDocument("groups")}>{(groups) => <Groups groups={groups} />}</Loaded>
    </>
  );
}

import type { VNode } from "preact";
import type { Leaderboard } from "../../src/analysis/pages/leaderboard.ts";
import { Loaded, Tabs } from "../parts/layout.tsx";
import { NoResults } from "../parts/results.tsx";
import { useDocument } from "../shell/documents.ts";
import { useParam } from "../shell/route.ts";
import { EvalGrid } from "./grid.tsx";
import { inOrder, Standings } from "./standings.tsx";

/** No folder has this name, and an empty parameter would mean the default group. */
const TOP = "/";

function Group({ board }: { board: Leaderboard }): VNode {
  const start = useDocument("gridStart", board.group);
  // Ranking reads every attempt, so it waits until the rest of the screen is there.
  const ranking = useDocument("ranking", start && board.entrants.length > 1 ? board.group : undefined)?.data;
  const entrants = inOrder(board.entrants, ranking);
  return (
    <>
      <Standings group={board.group} entrants={entrants} ranking={ranking} />
      <Loaded answer={start}>
        {(grid) => <EvalGrid group={board.group} start={grid} order={entrants.map(({ run }) => run.experimentId)} />}
      </Loaded>
    </>
  );
}

export function Experiments(): VNode {
  const wanted = useParam("group");
  return (
    <>
      <h1>Experiments</h1>
      <Loaded answer={useDocument("leaderboards")}>
        {(boards) => {
          const board = boards.find(({ group }) => (group || TOP) === wanted) ?? boards[0];
          if (!board) return <NoResults />;
          const tabs = boards.map(({ group, entrants }) => {
            return { id: group || TOP, label: group || "ungrouped", count: entrants.length };
          });
          return (
            <>
              {boards.length > 1 && <Tabs param="group" tabs={tabs} current={board.group || TOP} />}
              <Group key={board.group} board={board} />
            </>
          );
        }}
      </Loaded>
    </>
  );
}

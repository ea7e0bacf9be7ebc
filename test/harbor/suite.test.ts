import { expect, test } from "bun:test";
import { join } from "node:path";
import { docker } from "../support/docker.ts";
import { harborRewards, hasHarbor } from "./real-harbor.ts";
import { harborProject, validatedRewards } from "./rig.ts";
import { SUITE, SUITE_ENV } from "./suite.ts";

const rewardsOf = (tasks) => Object.fromEntries(Object.entries(tasks).map(([name, { rewards }]) => [name, rewards]));

test.skipIf(!docker.available)(
  "each task gives its rewards, for its solution and for nothing (docker)",
  async () => {
    const p = await harborProject(SUITE);
    expect(await validatedRewards(p)).toEqual(rewardsOf(SUITE));
    expect(await p.leftovers()).toEqual([]);
  },
  600_000,
);

// Harbor takes minutes for them all. To give it others: HARBOR_TASKS=all, or names with commas between.
const chosen = (process.env.HARBOR_TASKS ?? "steps-mean").split(",");
const sample = Object.fromEntries(
  Object.entries(SUITE).filter(([name]) => chosen.includes(name) || chosen[0] === "all"),
);

test.skipIf(!docker.available || !hasHarbor)(
  "the real Harbor gives the same rewards (harbor)",
  async () => {
    const p = await harborProject(sample);
    const [oracle, nothing] = await Promise.all(
      ["oracle", "nop"].map((agent) => harborRewards(p.engine, join(p.root, "tasks"), agent, SUITE_ENV)),
    );
    const found = Object.keys(sample).map((name) => [name, { oracle: oracle[name], nothing: nothing[name] }]);
    expect(Object.fromEntries(found)).toEqual(rewardsOf(sample));
  },
  1_200_000,
);

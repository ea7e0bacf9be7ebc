// What a task's tests write to say how well it was done.

import { clip } from "../secrets/mask.ts";
import { objectIn } from "../text/json.ts";
import type { StepConfig, TaskConfig } from "./config.ts";

/** By name. `reward.txt` gives the one named `reward`. */
export type Rewards = ReadonlyMap<string, number>;

/** In the order in which they are looked for. */
export const REWARD_FILES = ["reward.json", "reward.txt"] as const;

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/** It throws for a file that does not hold finite numbers. */
export function readRewards(name: (typeof REWARD_FILES)[number], bytes: Uint8Array): Rewards {
  const text = new TextDecoder().decode(bytes).trim();
  const wrong = (wanted: string): Error =>
    new Error(`${name} should hold ${wanted}, and ${text ? `holds ${JSON.stringify(clip(text, 200))}` : "is empty"}`);
  if (name === "reward.txt") {
    if (!DECIMAL.test(text) || !Number.isFinite(Number(text))) throw wrong("a number");
    return new Map([["reward", Number(text)]]);
  }
  const table = objectIn(text);
  const entries = Object.entries(table ?? {});
  const isNumber = (value: unknown): boolean => typeof value === "boolean" || Number.isFinite(value);
  if (entries.length === 0 || !entries.every(([, value]) => isNumber(value))) throw wrong("an object of numbers");
  return new Map(entries.map(([key, value]) => [key, Number(value)]));
}

/** Whether the steps after this one may run. */
export function meetsMinimum(rewards: Rewards, minimum: StepConfig["min_reward"]): boolean {
  const least = typeof minimum === "number" ? { reward: minimum } : (minimum ?? {});
  return Object.entries(least).every(([name, value]) => (rewards.get(name) ?? Number.NEGATIVE_INFINITY) >= value);
}

/** The task's rewards from those of the steps that ran. A step whose tests gave none is undefined. */
export function combineRewards(
  steps: readonly (Rewards | undefined)[],
  strategy: TaskConfig["multi_step_reward_strategy"],
): Rewards | undefined {
  if (strategy === "final") return steps.at(-1);
  const given = steps.filter((rewards) => rewards !== undefined);
  const names = new Set(given.flatMap((rewards) => [...rewards.keys()]));
  const mean = (name: string): number =>
    given.reduce((sum, rewards) => sum + (rewards.get(name) ?? 0), 0) / given.length;
  return given.length > 0 ? new Map([...names].map((name) => [name, mean(name)])) : undefined;
}

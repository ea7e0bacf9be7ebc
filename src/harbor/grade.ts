// A task's rewards, as an attempt's assertions.
import type { Assertions } from "../attempt/assertions.ts";
import type { Finding } from "../scoring/finding.ts";
import { GATE, type Grading, RECORDED } from "../scoring/grading.ts";
import { combineRewards } from "./reward.ts";
import type { Task } from "./task.ts";
import type { StepResult } from "./verifier.ts";

const asScore = (reward: number): number => Math.min(1, Math.max(0, reward));

/**
 * The gate is the reward named `reward`, or else all of them, at 1. `results` are those of the steps that ran.
 */
export function grade(assertions: Assertions, { steps, config }: Task, results: readonly StepResult[]): void {
  const assert = (label: string, finding: Finding, grading: Grading): void =>
    void assertions.now(label, () => finding, { ...grading, label });
  const stepName = (index: number): string | undefined => steps[index]?.name;

  const rewards = combineRewards(
    results.map((result) => result.rewards),
    config.multi_step_reward_strategy,
  );
  const decisive =
    results.find((result) => result.rewards?.values().some((value) => value < 1) ?? true) ?? results.at(-1);
  const tests = results.flatMap((result, index) =>
    result.tests.map((test) => (stepName(index) ? { ...test, name: `${stepName(index)} › ${test.name}` } : test)),
  );
  const problem = results.at(-1)?.problem;
  const gates = rewards && !rewards.has("reward") ? [...rewards.keys()] : ["reward"];
  const shown = gates.find((name) => (rewards?.get(name) ?? 0) < 1) ?? gates[0];
  for (const name of gates) {
    const value = rewards?.get(name);
    const score = asScore(value ?? 0);
    const output = name === shown && score < 1 ? decisive?.output : undefined;
    const received = [value === undefined ? problem?.detail : String(value), output].filter(Boolean).join("\n");
    const gist = value === undefined ? problem?.gist : undefined;
    assert(name, { kind: "tests", score, expected: "1", received, gist, tests: name === shown ? tests : [] }, GATE);
  }

  // The mean leaves out the steps that gave no reward or never ran, so by itself it could pass half a task.
  const graded = results.filter((result) => result.rewards).length;
  if (rewards && graded < steps.length) {
    const why = problem ? `${problem.detail}.` : "Its reward is below its min_reward.";
    const received = `It ended at the step "${stepName(results.length - 1)}". ${why}`;
    assert(
      "steps",
      { kind: "tests", score: graded / steps.length, expected: "a reward from every step", received, tests: [] },
      GATE,
    );
  }

  const recorded = [
    ...[...(rewards ?? [])].filter(([name]) => !gates.includes(name)),
    ...results.flatMap((result, index) =>
      [...(stepName(index) ? (result.rewards ?? []) : [])].map(
        ([name, value]) => [`${stepName(index)}: ${name}`, value] as const,
      ),
    ),
  ];
  for (const [name, value] of recorded) assert(name, { score: asScore(value), received: String(value) }, RECORDED);
  // A score runs from 0 to 1, so a reward on another scale is kept whole as a metric.
  for (const [name, value] of rewards ?? []) {
    if (value !== asScore(value)) assertions.measures.addMetric(`${name} (raw)`, value, { better: "higher" });
  }
}

// Which of the things that failed during an attempt is the one that failed the attempt.
import type { Evidence } from "../../model/attempt.ts";
import { isDecisive } from "./missed.ts";
import type { TimingNode } from "./timing.ts";

/** The node, or the deepest failure inside it. */
function deepestFailure(root: TimingNode, depth = 0): [node: TimingNode | undefined, depth: number] {
  const inner = root.children.map((child) => deepestFailure(child, depth + 1)).filter(([node]) => node);
  return inner.reduce((a, b) => (b[1] >= a[1] ? b : a), [root.failed ? root : undefined, depth]);
}

/** The phases, and what the test itself did in them. What lies inside a turn is the agent's. */
function stepsOfTest(nodes: readonly TimingNode[]): TimingNode[] {
  return nodes.flatMap((node) => (node.kind === "phase" ? [node, ...stepsOfTest(node.children)] : node));
}

/** A test may run a command that it expects to fail, so the error or a decisive miss has to point at it. */
function isBlamed(
  { name, exitCode }: TimingNode,
  { error, assertions }: Evidence["outcome"],
  strict: boolean,
): boolean {
  const names = (text = ""): boolean => text.includes(name) || new RegExp(`\\bcode ${exitCode}\\b`).test(text);
  return (
    names(error?.message) ||
    assertions.some(
      (miss) => isDecisive(miss, strict) && (names(miss.received) || miss.received === `${exitCode}` || miss.tests),
    )
  );
}

/** Commands often share an exit code. The error or the miss then also holds a line that the right one printed. */
function isQuoted({ output = "" }: TimingNode, { error, assertions }: Evidence["outcome"], strict: boolean): boolean {
  const texts = [error?.message, ...assertions.filter((miss) => isDecisive(miss, strict)).map((miss) => miss.received)];
  const quoted = new Set(texts.flatMap((text) => text?.split("\n") ?? []));
  return output.split("\n").some((line) => line.trim() !== "" && quoted.has(line));
}

export function culpritAmong(
  nodes: readonly TimingNode[],
  outcome: Evidence["outcome"],
  strict: boolean,
): TimingNode | undefined {
  // A failed phase holds the cause, whatever went wrong harmlessly in another.
  const phase = nodes.find((node) => node.kind === "phase" && node.failed && node.name === outcome.error?.phase);
  const own = stepsOfTest(phase ? [phase] : nodes);
  const failed = own.filter((node) => node.failed);
  const turn = failed.findLast(({ kind }) => kind === "turn");
  const suspects = failed.filter(
    (node) => node.kind === "command" && (node.exitCode === undefined || isBlamed(node, outcome, strict)),
  );
  const command = suspects.findLast((node) => isQuoted(node, outcome, strict)) ?? suspects.at(-1);
  if (turn && (outcome.error || !command)) return deepestFailure(turn)[0];
  if (command || phase) return command ?? phase;
  // An agent that carries on after a failed command has dealt with it. An error in a span is the application's own.
  const spans = own.flatMap((node) => (node.kind === "turn" ? node.children : node)).filter(({ span }) => span);
  return spans.map((span) => deepestFailure(span)[0]).findLast(Boolean);
}

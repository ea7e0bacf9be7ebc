// What a log cannot show must not pass for something that did not happen.
import { cases, puppet } from "../support/cases.ts";

const question = { role: "user", content: "Where is 7?" };
const call = { role: "assistant", tool_calls: [{ id: "c", function: { name: "find", arguments: "{}" } }] };
const openAI = [question, call, { role: "tool", tool_call_id: "c", content: '{"error":"gone"}' }];
const step = { source: "agent", message: "Done.", tool_calls: [{ tool_call_id: "c", function_name: "find" }] };
const delegating = { ...step, observation: { results: [{ subagent_trajectory_ref: [{ session_id: "s" }] }] } };
const spans = [
  { attributes: { "gen_ai.output.messages": JSON.stringify([call]) } },
  { attributes: { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "refund" } },
];

const on = (log, assertion) => `const log = t.recorded(${JSON.stringify(log)}); ${assertion};`;
const NO_REFUND = 'log.notCalledTool("refund")';

cases(puppet(), {
  "a log that lists its calls proves an absence": [on({ steps: [step] }, NO_REFUND), "passed"],
  "one with a subagent does not": [on({ steps: [delegating] }, NO_REFUND), "errored", "a subagent's own trajectory"],
  "nor one that goes on elsewhere": [
    on({ steps: [step], continued_trajectory_ref: "next.json" }, NO_REFUND),
    "errored",
    "continuation",
  ],
  "nor spans of a tool that no message lists": [on(spans, NO_REFUND), "errored", "a span of the tool refund"],
  "OpenAI's messages cannot show that no call failed": [
    on(openAI, "log.noFailedActions()"),
    "errored",
    "does not say whether a call failed",
  ],
  "a pattern fits an output that is JSON text": [
    on(openAI, 'log.notCalledTool("find", { output: { error: "gone" } })'),
    "failed",
  ],
  "an empty last answer is the reply, and the one before it is not": [
    on(
      [question, { role: "assistant", content: [{ text: "Shipped." }] }, question, { role: "assistant", content: "" }],
      't.check(log.turns.map(({ message }) => message), m.equals(["Shipped.", ""]))',
    ),
    "passed",
  ],
});

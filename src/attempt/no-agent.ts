import type { Agent } from "../agents/agent.ts";
import { UserError } from "../model/errors.ts";

/** Stands in where neither an experiment nor its eval names an agent. A test that only grades logs never sends. */
export const noAgent: Agent = {
  kind: "agent",
  name: "none",
  send(_, { experimentId, evalId }) {
    throw new UserError(`The experiment ${experimentId} names no agent, and neither does the eval ${evalId}.`, {
      code: "missing-prerequisite",
      fix: "Add one: defineExperiment({ agent })",
    });
  },
};

import { localSandbox } from "niceeval/sandbox";

/** What both experiments share, so that the skill is the only difference between them. */
export const conditions = { model: "claude-sonnet-4-5", sandbox: localSandbox(), attempts: 3, budget: 5 };

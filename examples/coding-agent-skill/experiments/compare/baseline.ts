import { defineExperiment } from "niceeval";
import { claudeCodeAgent } from "niceeval/adapter";
import { conditions } from "../../conditions.ts";

export default defineExperiment({
  ...conditions,
  description: "Claude Code as it comes",
  agent: claudeCodeAgent(),
});

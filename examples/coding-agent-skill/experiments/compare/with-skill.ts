import { defineExperiment } from "niceeval";
import { claudeCodeAgent } from "niceeval/adapter";
import { conditions } from "../../conditions.ts";

export default defineExperiment({
  ...conditions,
  description: "Claude Code with the team's conventions as a skill",
  agent: claudeCodeAgent({ skills: ["skills/ledger-conventions"] }),
});

import { defineExperiment } from "niceeval";
import { commandAgent } from "niceeval/adapter";

export default defineExperiment({
  agent: commandAgent({ command: "python3", args: ["agent.py"], gateway: { reuse: true } }),
});

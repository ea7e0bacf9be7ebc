import { existsSync, readFileSync } from "node:fs";
import { discoverEvals, discoverExperiments } from "../../project/load/discovery.ts";
import type { Edits } from "./notes.ts";
import { TYPES_ENTRY } from "./types.ts";

export const CONFIG = `/// <reference path="./${TYPES_ENTRY}" />
import { defineConfig } from "niceeval";

export default defineConfig({
  // To have a model grade replies, name a judge. See: niceeval docs guides/judge
  // judge: { model: "gpt-5-mini" },
});
`;

const AGENT = `import { defineAgent } from "niceeval";

// A stand-in that needs no key and no network. To evaluate your own application, replace it:
//
//   import { httpAgent } from "niceeval/adapter";
//   export default httpAgent({ url: "http://localhost:3000/chat" });
//
// See: niceeval docs guides/connect-an-agent
export default defineAgent({
  name: "example",
  send({ text }) {
    const city = text.match(/weather in (\\w+)/)?.[1] ?? "London";
    return {
      status: "completed",
      events: [
        { type: "action.called", callId: "1", name: "get_weather", input: { city } },
        { type: "action.result", callId: "1", status: "completed", output: { sky: "sunny" } },
        { type: "message", role: "assistant", text: \`It is sunny in \${city}.\` },
      ],
    };
  },
});
`;

const experiment = (agent: string): string => `import { defineExperiment } from "niceeval";
import agent from "${agent}";

// An experiment says whom to evaluate. Run this one with: niceeval exp local
export default defineExperiment({ agent });
`;

const EVAL = `import { defineEval } from "niceeval";
import { includes } from "niceeval/expect";

export default defineEval({
  description: "Looks the weather up, and reports what it found",
  async test(t) {
    await t.send("What is the weather in Oslo?");
    t.succeeded();
    t.calledTool("get_weather", { input: { city: "Oslo" } });
    t.check(t.reply, includes("sunny"));
  },
});
`;

/** The folders that hold niceeval's files alone. An application may well have an `agents/` of its own. */
export function ownFolders(): string[] {
  const scripts = [...new Bun.Glob("agents/**/*.{ts,tsx,mts,cts,js,jsx,mjs,cjs}").scanSync()];
  const ours = scripts.every((path) => /["']niceeval["'/]/.test(readFileSync(path, "utf8")));
  return ["evals", "experiments", ...(ours ? ["agents"] : [])];
}

/** An agent, an experiment and an eval, unless the project has begun. */
export function examples(folders: string[]): Edits {
  if (discoverEvals(".").length + discoverExperiments(".").length > 0) return {};
  const apart = folders.includes("agents") && !existsSync("agents/example.ts");
  const agent = apart ? "agents/example.ts" : "experiments/_example-agent.ts";
  return {
    ...(existsSync(agent) ? {} : { [agent]: AGENT }),
    "experiments/local.ts": experiment(apart ? `../${agent}` : "./_example-agent.ts"),
    "evals/example.eval.ts": EVAL,
  };
}

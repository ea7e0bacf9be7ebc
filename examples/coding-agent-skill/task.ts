import { defineEval } from "niceeval";
import { loadText } from "niceeval/loaders";

/** An eval for the folder of the eval file that calls it: `./` always starts there. */
export function repositoryTask(description: string) {
  return defineEval({
    description,
    setup: (sandbox) => sandbox.uploadDirectory("./repo"),
    solutions: { reference: (sandbox) => sandbox.uploadDirectory("./solution") },
    async test(t) {
      await t.send(await loadText("./PROMPT.md"));
      t.succeeded();

      // The tests run in a fresh sandbox with the agent's changes, so it can neither see nor rig them.
      await t.sandbox.verify({
        files: { "./hidden": "." },
        command: "node --test --test-reporter=junit --test-reporter-destination=report.xml check.mjs",
        report: "report.xml",
      });
    },
  });
}

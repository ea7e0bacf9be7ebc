import { defineEval } from "niceeval";
import { commandSucceeded } from "niceeval/expect";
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

      // The tests go in only now, so the agent never sees them and they are not part of its diff.
      await t.sandbox.uploadDirectory("./hidden");
      t.check(await t.sandbox.runCommand("node", ["--test", "check.mjs"]), commandSucceeded());
    },
  });
}

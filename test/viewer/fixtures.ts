// The projects in fixtures/, for the viewer to show.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { project } from "../support/project.ts";

/** A copy of one of them, with these files added. */
export function fixture(name, files = {}) {
  const copy = project();
  cpSync(join(import.meta.dir, "fixtures", name), copy.root, { recursive: true });
  copy.write(files);
  return copy;
}

/**
 * A scripted support agent of several strengths, and a coding agent in a sandbox. It has `size` evals in each of three
 * topics. `pace` slows the agent down, so that its traces look like real ones.
 */
export const supportDesk = (judge, { size, searches = 1, pace = 0 }) =>
  fixture("support-desk", { "settings.json": JSON.stringify({ size, searches, pace, judgeUrl: `${judge.url}v1` }) });

/** A judge that says yes to a reply that promises a confirmation. */
export function startJudge() {
  return Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const answer = (await request.text()).includes("confirmation by email")
        ? { reason: "It promises a confirmation by email within the hour.", choice: "yes" }
        : { reason: "It sends the customer elsewhere without saying what will happen to the order.", choice: "no" };
      return Response.json({
        choices: [{ finish_reason: "stop", message: { role: "assistant", content: JSON.stringify(answer) } }],
        usage: { prompt_tokens: 420, completion_tokens: 38 },
      });
    },
  });
}

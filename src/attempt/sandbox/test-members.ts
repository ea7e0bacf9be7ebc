import { posix } from "node:path";
import { UserError } from "../../model/errors.ts";
import { callSite } from "../../project/call-site.ts";
import type { ChangedFile } from "../../sandbox/diff/patch.ts";
import { hasWorkspace } from "../../sandbox/diff/versions.ts";
import { oneAtATime } from "../../sandbox/one-at-a-time.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { callName, type Finding, shown, unavailable, written } from "../../scoring/finding.ts";
import { absenceOfFailure, callsOf } from "../../scoring/scope.ts";
import { clip } from "../../secrets/mask.ts";
import type { AssertionHandle } from "../assertions.ts";
import type { SandboxFile, TestSandbox } from "../sandbox.ts";
import type { AttemptSandboxes } from "./attempt-sandboxes.ts";
import { commandOf, hasFailed, isShellCall } from "./shell-calls.ts";

export type MakeFile = (sandbox: Sandbox, path: string) => SandboxFile;

/** Makes `^` and `$` hold at each line. One that was written for a patch looks for a `+`, which added lines lack here. */
function forLines({ source, flags }: RegExp): RegExp {
  return new RegExp(source.replace(/^\^\\\+(?![+*?{])/, "$&?"), `${flags.replace(/[my]/g, "")}m`);
}

/** What `t.sandbox` has beyond any sandbox. */
export function testMembers(sandboxes: AttemptSandboxes, makeFile: MakeFile): Omit<TestSandbox, keyof Sandbox> {
  const { attempt, assertions, sandbox } = sandboxes;
  const { diff } = sandboxes.sends;
  const isUntouchedTry = attempt.plan.options.mode === "validate" && attempt.job.solution === undefined;
  const enqueue = oneAtATime();
  const refuse = (message: string, fix: string, code?: string): never => {
    throw attempt.fail(new UserError(message, { fix, code }));
  };

  const badArgument = (message: string, fix: string): never => refuse(message, fix, "bad-argument");

  function changedFiles(): Map<string, ChangedFile> {
    if (!hasWorkspace(sandboxes.machine))
      badArgument("A sandbox whose workdir is / has no diff.", "Give it a `workdir`.");
    return diff.files;
  }

  function watched(given: string): string {
    const path = posix.relative(sandbox.workdir, posix.resolve(sandbox.workdir, String(given)));
    if (typeof given !== "string" || /^(\.\.(\/|$)|$)/.test(path)) {
      badArgument(
        `${written(given)} is not a file in the workspace, so it is never in the diff.`,
        "Name a file inside it.",
      );
    }
    if (diff.rules.ignores(path)) {
      badArgument(
        `${path} is left out of the diff.`,
        `To watch it, add to the eval: diff: { include: [${written(path)}] }`,
      );
    }
    return path;
  }

  function searchFor(pattern: string | RegExp): () => { hit?: string; unread?: ChangedFile } {
    if (!(pattern instanceof RegExp) && (typeof pattern !== "string" || pattern === "")) {
      badArgument(`The diff cannot be searched for ${written(pattern)}.`, "Give some text or a RegExp.");
    }
    const byLine = typeof pattern === "string" ? new RegExp(RegExp.escape(pattern)) : forLines(pattern);
    const indexIn = (text: string): number => text.search(byLine);
    return () => {
      for (const file of changedFiles().values()) {
        if (indexIn(file.path) >= 0) return { hit: file.path };
        const added = file.added();
        const at = indexIn(added);
        if (at < 0) continue;
        const [line = ""] = added.slice(added.lastIndexOf("\n", at) + 1).split("\n", 1);
        return { hit: `${file.path}: ${clip(line, 500)}` };
      }
      return { unread: diff.files.values().find(({ readable }) => !readable) };
    };
  }

  const unread = ({ path }: ChangedFile): string => `${path} changed, but is over 16 MiB or could not be read.`;
  const IGNORE_IT = "Leave it out with the eval's `diff: { ignore }`.";

  function later(name: string, evaluate: () => Finding): AssertionHandle {
    return assertions.later(name, () => {
      if (attempt.turns.length === 0) refuse(`${name} has no turn to look at.`, "Await t.send() first.", "no-turn");
      // `orStop()` must not keep `--validate` from seeing whether the tests fail when nothing is done.
      const isWaived = isUntouchedTry && attempt.phaseName === "eval.run";
      return { ...(isWaived ? { score: 1 } : evaluate()), kind: "activity" };
    });
  }

  function expectChange(
    name: string,
    given: string,
    expected: string,
    kinds: ChangedFile["change"][],
  ): AssertionHandle {
    const path = watched(given);
    return later(callName(name, given), () => {
      const found = changedFiles().get(path);
      const listed = (found ? [found] : [...diff.files.values()]).map((file) => `${file.change} ${file.path}`);
      const score = found && kinds.includes(found.change) ? 1 : 0;
      return { score, expected: `${path} ${expected}`, received: clip(listed.join("\n"), 2000) || "no changes" };
    });
  }

  return {
    file: (path) => makeFile(sandbox, path),
    diff: {
      get(path) {
        const file = changedFiles().get(watched(path));
        if (file && !file.readable) refuse(unread(file), "Use readFile.");
        return file?.text();
      },
      isEmpty: () => changedFiles().size === 0,
      matches(pattern) {
        const found = searchFor(pattern)();
        if (found.unread) refuse(unread(found.unread), IGNORE_IT);
        return found.hit !== undefined;
      },
    },
    verify(options) {
      const at = callSite();
      attempt.requireUngraded("sandbox.verify()");
      // One at a time, since each runs phases of the attempt.
      const work = enqueue(async () => (await import("./verify/verify.ts")).verify(sandboxes, options, at));
      // An error that the test catches must not leave the attempt to pass unverified.
      const checked = work.catch((error) => Promise.reject(attempt.signal.aborted ? error : attempt.fail(error, at)));
      return attempt.track("sandbox.verify()", () => at, checked);
    },
    fileChanged: (path) => expectChange("fileChanged", path, "added or modified", ["added", "modified"]),
    fileDeleted: (path) => expectChange("fileDeleted", path, "deleted", ["deleted"]),
    notInDiff(pattern) {
      const search = searchFor(pattern);
      return later(callName("notInDiff", pattern), () => {
        const found = search();
        if (found.unread) return unavailable(`${unread(found.unread)} ${IGNORE_IT}`);
        return {
          score: found.hit ? 0 : 1,
          expected: `no ${written(pattern)} in the agent's changes`,
          received: found.hit,
        };
      });
    },
    noFailedShellCommands: () =>
      later("noFailedShellCommands()", () => {
        const failed = callsOf(attempt.turns).made.filter((call) => isShellCall(call) && hasFailed(call));
        const lines = failed.map(
          (call) => `$ ${commandOf(call)}${call.output ? `\n${clip(shown(call.output), 1000)}` : ""}`,
        );
        const received = failed.length > 0 ? shown(lines.join("\n")) : undefined;
        return absenceOfFailure(attempt.turns, {
          score: received ? 0 : 1,
          expected: "no failed shell command",
          received,
        });
      }),
  };
}

// Statements for the evals, agents and hooks that tests write. They run in the project's root.

export const PASS = "t.check(1, m.equals(1));";
export const SEND_AND_PASS = 'await t.send("x"); t.succeeded();';
export const CRASH = 'process.kill(process.pid, "SIGKILL");';
export const HANG = "await new Promise(() => {});";

/** Declares `note(text)`, which adds a line to the file `notes`. */
export const NOTE = 'const note = (text) => require("node:fs").appendFileSync("notes", text + "\\n");';

/** Adds an x to a file. */
export const touch = (path) => `require("node:fs").appendFileSync("${path}", "x");`;

export const waitForFile = (path) => `while (!require("node:fs").existsSync("${path}")) await Bun.sleep(10);`;

/** Crashes, and leaves its process id in the file `crashed` for `WAIT_FOR_CRASH`. */
export const CRASH_IN_SIGHT = `require("node:fs").writeFileSync("crashing", String(process.pid));
  require("node:fs").renameSync("crashing", "crashed"); ${CRASH}`;

/** Waits until that process is gone, which it is only once its supervisor has heard of its end. */
export const WAIT_FOR_CRASH = `${waitForFile("crashed")}
  while (require("node:fs").existsSync("/proc/" + require("node:fs").readFileSync("crashed"))) await Bun.sleep(10);`;

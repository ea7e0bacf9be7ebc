// What every provider must do. Each check gets a fresh sandbox.
import { deepStrictEqual as equal, match, ok, rejects } from "node:assert/strict";
import { mkdirSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { machineOf } from "./api.ts";
import { AgentDiff } from "./diff/agent-diff.ts";
import { listLayer, restoreLayer, saveLayer, saveWorkspace } from "./layer.ts";
import { OUTPUT_LIMIT } from "./output.ts";
import type { Sandbox } from "./sandbox.ts";

/** `host` is an empty folder on the host. */
type Check = (sandbox: Sandbox, host: string) => Promise<void>;

const ODD_NAMES = [
  "with space.txt",
  "-rf",
  'it\'s "quoted"',
  "$(exit)*",
  "日本語 🙂",
  "line\nbreak",
  "back\\nslash",
  "x".repeat(200),
];
const ALL_BYTES = Uint8Array.from({ length: 300_000 }, (_, index) => (index * 7) % 256);

const output = async (sandbox: Sandbox, script: string): Promise<string> =>
  (await sandbox.runShell(script, { check: true })).stdout;
const HEARTBEAT = "sh -c 'while :; do echo beat; echo >>beats; sleep 0.05 || sleep 1; done'";
const STILL_BEATING =
  'a=$(wc -l <beats); for i in 1 2 3 4 5 6; do sleep 0.25; [ "$a" = "$(wc -l <beats)" ] || exit 0; done; exit 1';

export const CHECKS: Record<string, Check> = {
  async "gives a command's output and exit code"(sandbox) {
    const { stdout, stderr, exitCode } = await sandbox.runShell("printf 'é out'; echo err >/dev/stderr; exit 3");
    equal({ stdout, stderr, exitCode }, { stdout: "é out", stderr: "err\n", exitCode: 3 });
    equal((await sandbox.runShell("exit 127")).exitCode, 127);
    equal((await sandbox.runShell("kill -9 $$")).exitCode, 137);
    equal((await sandbox.runCommand("true", [], { root: true })).exitCode, 0);
    await rejects(sandbox.runShell("echo why >&2; exit 1", { check: true }), /why/);
    await rejects(sandbox.runCommand("no-such-program"), /no-such-program/);
  },

  async "passes arguments, variables, a folder and input as they are"(sandbox) {
    const words = [...ODD_NAMES, ""];
    equal((await sandbox.runCommand("printf", ["[%s]", ...words])).stdout, words.map((word) => `[${word}]`).join(""));
    equal((await sandbox.runShell('printf %s "$A"', { env: { A: ODD_NAMES.join() } })).stdout, ODD_NAMES.join());
    equal(await output(sandbox, "mkdir sub; pwd; cat"), `${sandbox.workdir}\n`);
    equal((await sandbox.runCommand("pwd", [], { cwd: "sub" })).stdout, `${sandbox.workdir}/sub\n`);
    await rejects(sandbox.runCommand("pwd", [], { cwd: "nowhere" }), /nowhere/);
    equal((await sandbox.runCommand("wc", ["-c"], { stdin: ALL_BYTES })).stdout.trim(), `${ALL_BYTES.length}`);
    equal((await sandbox.runCommand("true", [], { stdin: ALL_BYTES })).exitCode, 0);
  },

  async "runs commands side by side"(sandbox) {
    const waiting = sandbox.runShell("until [ -e go ]; do sleep 0.05; done; echo first", { timeoutMs: 30_000 });
    equal(await output(sandbox, "touch go; echo second"), "second\n");
    equal((await waiting).stdout, "first\n");
  },

  async "lets none of the host's variables in"(sandbox) {
    const variables = await output(sandbox, "env");
    ok(!variables.includes("NICEEVAL_HOST_ONLY"), "a variable of the host is set inside");
  },

  async "keeps bytes, modes and odd names on a round trip"(sandbox, host) {
    const from = join(host, "from");
    mkdirSync(join(from, "empty"), { recursive: true });
    for (const name of ODD_NAMES) writeFileSync(join(from, name), name);
    writeFileSync(join(from, "bytes"), ALL_BYTES);
    writeFileSync(join(from, "run"), "#!/bin/sh\necho ran", { mode: 0o755 });
    symlinkSync("run", join(from, "link"));
    await sandbox.uploadDirectory(from, "in/side");
    for (const name of ODD_NAMES) equal(await sandbox.readFile(`in/side/${name}`), name);
    equal(await sandbox.downloadFile("in/side/bytes"), ALL_BYTES);
    equal(await output(sandbox, "cd in/side; touch ../new empty/new bytes; readlink link; ./link"), "run\nran\n");
    await sandbox.downloadFile("in/side/run", join(host, "back/run"));
    equal(statSync(join(host, "back/run")).mode & 0o100, 0o100);
    await sandbox.uploadFile(join(from, "run"));
    equal(await output(sandbox, "./run"), "ran\n");
    await sandbox.writeFiles({ "a/b/c.txt": "\ufeffone\r\n", empty: "" });
    equal([await sandbox.readFile("a/b/c.txt"), await sandbox.readFile("empty")], ["\ufeffone\r\n", ""]);
    equal([await sandbox.fileExists("empty"), await sandbox.fileExists("absent")], [true, false]);
    await rejects(sandbox.readFile("absent"), /absent/);
  },

  async "follows no link out to the host"(sandbox, host) {
    writeFileSync(join(host, "secret"), "host only");
    await sandbox.runCommand("ln", ["-s", host, "out"], { check: true });
    await rejects(sandbox.readFile("out/secret"));
    await rejects(sandbox.downloadFile(`${"../".repeat(30)}${host}/secret`));
    await sandbox.writeFiles({ "out/planted": "x" }).catch(() => {});
    equal(statSync(join(host, "planted"), { throwIfNoEntry: false }), undefined);
  },

  async "leaves background processes running"(sandbox) {
    const { exitCode } = await sandbox.runShell(`touch beats; ${HEARTBEAT} &`, { timeoutMs: 30_000 });
    equal(exitCode, 0);
    equal((await sandbox.runShell(STILL_BEATING)).exitCode, 0);
  },

  async "kills the whole process tree on a timeout"(sandbox) {
    const script = `trap '' TERM; echo started; (env -i PATH="$PATH" ${HEARTBEAT} >/dev/null &); ${HEARTBEAT} >/dev/null`;
    const { timedOut, exitCode, stdout } = await sandbox.runShell(script, { timeoutMs: 2000 });
    equal({ timedOut, exitCode, stdout }, { timedOut: true, exitCode: 124, stdout: "started\n" });
    equal((await sandbox.runShell(STILL_BEATING)).exitCode, 1, "a process outlived the timeout");
  },

  async "keeps the head and the tail of a flood of output"(sandbox) {
    const { stdout, truncated } = await sandbox.runShell(
      `echo first; yes 0123456789 | head -c ${OUTPUT_LIMIT}; echo last`,
    );
    ok(
      truncated && stdout.startsWith("first\n") && stdout.endsWith("last\n") && stdout.includes("[truncated: 11 bytes"),
    );
  },

  async "finds what changed"(sandbox) {
    const diff = new AgentDiff(machineOf(sandbox), undefined);
    try {
      await sandbox.writeFiles({
        same: "1\n",
        edited: "1\n",
        gone: "1\n",
        ...Object.fromEntries(ODD_NAMES.map((name) => [name, ""])),
      });
      await diff.update("others");
      await output(
        sandbox,
        "touch same; cp -p edited /tmp/e$$; echo 2 >edited; touch -r /tmp/e$$ edited; rm gone /tmp/e$$; mkdir .venv; echo >.venv/x",
      );
      await sandbox.writeFiles(Object.fromEntries(ODD_NAMES.map((name) => [name, name])));
      await diff.update("agent");
      equal([...diff.files.keys()].sort(), ["edited", "gone", ...ODD_NAMES].sort());
      for (const name of ODD_NAMES) equal(diff.files.get(name)?.text(), name);
      match(diff.files.get("edited")?.asStored().patch ?? "", /\n-1\n\+2\n$/);
    } finally {
      await diff.close();
    }
  },

  async "resets its workspace and restores a snapshot"(sandbox) {
    const machine = machineOf(sandbox);
    const state = (): Promise<string> =>
      output(sandbox, "for f in kept old new/* .hidden; do [ ! -w $f ] || echo $f $(cat $f); done");
    const change = "echo 2 >kept; rm old; mkdir new; echo 3 >new/file; echo 4 >.hidden";
    await sandbox.writeFiles({ kept: "1", old: "1" });
    const saved = await saveWorkspace(machine);
    await output(sandbox, `${change}; chmod 555 new`);
    await saved.restore();
    equal(await state(), "kept 1\nold 1\n");

    const folders = machine.snapshotFolders;
    if (folders) {
      const before = await listLayer(machine, folders);
      await output(sandbox, change);
      const chunks: Buffer[] = [];
      const gone = await saveLayer(machine, folders, before, (chunk) => chunks.push(Buffer.from(chunk)));
      await saved.restore();
      await restoreLayer(machine, gone, new Blob(chunks));
      equal(await state(), "kept 2\nnew/file 3\n.hidden 4\n");
    }
    saved.close();
  },
};

import { expect, test } from "bun:test";
import { join } from "node:path";
import { echo, evalOf, niceeval, project, until } from "../support/project.ts";

const files = {
  ...echo,
  "evals/退款/很长的中文名称需要对齐.eval.ts": evalOf(`t.progress({ message: "正在查询订单，请稍候。".repeat(9) });
    while (!(await Bun.file("go").exists())) await Bun.sleep(20);
    await t.send("抱歉\\x1b[2J\\x1b]0;title\\x07，" + "无法退款".repeat(30));\nt.check(t.reply, m.includes("已退款"));`),
  "evals/plain.eval.ts": evalOf(
    'while (!(await Bun.file("go").exists())) await Bun.sleep(20); t.check(1, m.equals(1));',
  ),
};

test.skipIf(!Bun.which("tmux"))(
  "the live view fits 80 columns in Chinese, and gives way to the failures (tmux)",
  async () => {
    const app = project(files);
    const tmux = (...args) =>
      Bun.spawnSync(["tmux", "-u", "-S", join(app.root, ".tmux"), "-f", "/dev/null", ...args], {
        env: { ...process.env, LANG: "C.UTF-8" },
      }).stdout.toString();
    const screenWith = (text) =>
      until(() => [tmux("capture-pane", "-p", "-J")].find((screen) => screen.includes(text)));
    const widest = (screen) => Math.max(...screen.split("\n").map((line) => Bun.stringWidth(line.trimEnd())));
    tmux(
      "new-session",
      "-d",
      "-x",
      "80",
      "-y",
      "40",
      "-c",
      app.root,
      "sh",
      "-c",
      '"$@"; sleep 600',
      "-",
      ...niceeval,
      "exp",
    );
    try {
      const live = await screenWith("正在查询订单");
      const timeColumns = live
        .split("\n")
        .filter((line) => /plain|退款/.test(line))
        .map((line) => Bun.stringWidth(line.replace(/(\dm?s)\b.*/, "$1")));
      expect([live.includes("0/2"), widest(live) <= 80, timeColumns.length, timeColumns[0]]).toEqual([
        true,
        true,
        2,
        timeColumns[1],
      ]);

      app.write({ go: "" });
      const end = await screenWith("Next:");
      expect(end).toStartWith("Running local: 2 attempts");
      expect([end.includes("正在查询"), widest(end) <= 80]).toEqual([false, true]);
      for (const text of [
        "抱歉\\x1b[2J",
        'expected  text that includes "已退款"',
        "t.check(t.reply",
        "niceeval show @",
      ])
        expect(end).toContain(text);
    } finally {
      tmux("kill-server");
    }
  },
);

test("plain output has no escape in it, in CI too", async () => {
  const { stdout, code } = await project({ ...files, go: "" }).run(["exp"], { env: { CI: "true" } });
  expect([code, stdout.includes("\x1b"), stdout.includes("✓ plain")]).toEqual([1, false, true]);
});

test("--version, --help and a misspelt command need no project", async () => {
  const app = project();
  expect((await app.run(["--version"])).stdout).toMatch(/^\d+\.\d+\.\d+\n$/);
  expect((await app.run(["help", "exp"])).stdout).toContain("--max-concurrency");
  expect(await app.run(["shwo"])).toMatchObject({ code: 2, stderr: expect.stringContaining("show") });
  expect(await app.run(["exp"])).toMatchObject({ code: 2, stderr: expect.stringContaining("niceeval init") });
});

test.each([
  [["run"], "niceeval exp"],
  [["export", "--out", "report.html"], "niceeval view --out report.html"],
  [["docs", "loadCsv"], /mentioned most in (guides\/datasets|reference\/loaders)/],
])("%p says what was probably meant", async (words, hint) => {
  const { code, stderr } = await project().run(words);
  expect(code).toBe(2);
  expect(stderr).toMatch(hint);
});

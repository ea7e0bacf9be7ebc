// Checking a pin in a large repository in which nothing has changed.
import { $ } from "bun";
import { command, says } from "../command.ts";
import { count, note, within } from "../goals.ts";
import { CLOSE_SHARE_MS, measure } from "../measure.ts";
import { options } from "../options.ts";
import { ask, cli, echoProject, experimentOf, filesOf } from "../projects.ts";
import type { Row } from "../row.ts";

export const pin: Row = {
  name: "pin",
  missing: () => (Bun.which("git") ? undefined : "git"),
  async run() {
    const files = options.quick ? 5000 : 50_000;
    const root = echoProject("pin", 1, {
      ...filesOf(files, (n) => [`src/${Math.floor(n / 1000)}/${Math.floor(n / 20)}/${n}.ts`, `export default ${n};`]),
      "experiments/pinned.ts": experimentOf("echo", 'inputs: ["src/**"]'),
    });
    // git reads again any file that is as new as its index.
    await Bun.sleep(1100);
    await $`git init -q && git add -A && git -c user.name=bench -c user.email=bench@example.com -c gc.auto=0 commit -qm files`.cwd(
      root,
    );
    await ask(root, ["exp", "--all"]);
    const [pinned, unpinned, status] = await measure(
      [
        cli("pinned", root, ["exp", "pinned", "--dry"], { check: says("1 to carry") }),
        cli("unpinned", root, ["exp", "local", "--dry"], { check: says("1 attempt to run") }),
        command("git status", { argv: ["git", "status"], cwd: root, check: says("nothing to commit") }),
      ],
      CLOSE_SHARE_MS,
    );
    const work = `${count(files)} unchanged files`;
    return [
      note(`exp --dry among ${work}`, pinned, unpinned),
      within(`Checking a pin over ${work}`, 2, { name: "the check", ms: pinned.ms - unpinned.ms }, status),
    ];
  },
};

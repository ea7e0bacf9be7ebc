import { cpSync } from "node:fs";
import { join } from "node:path";
import { project, repository, until } from "./project.ts";

export const SHOP = "tier1/shop";

/** A copy of the example, with its servers started on free ports. `edit` first changes one of its files. */
export async function startShop(edit = (source) => source, file = "src/tools.ts") {
  const p = project();
  for (const folder of [SHOP, "scripted-model"]) {
    const filter = (path) => !path.endsWith(".niceeval");
    cpSync(join(repository, "examples", folder), join(p.root, folder), { recursive: true, filter });
  }
  p.write({ [`${SHOP}/${file}`]: edit(p.read(`${SHOP}/${file}`)) });
  const servers = Bun.spawn([process.execPath, "offline.ts"], {
    cwd: join(p.root, SHOP),
    env: { PORT: "0", JUDGE_PORT: "0" },
    stdout: Bun.file(join(p.root, "log")),
  });
  const [, SHOP_URL, JUDGE_URL] = await until(() => /(http\S+)\n.*(http\S+)\n/.exec(p.read("log")));
  // No Node and no Bun: the PATH is a folder with no programs in it.
  const options = { cwd: SHOP, env: { SHOP_URL, JUDGE_URL, PATH: p.root } };
  async function stop() {
    servers.kill();
    await servers.exited;
  }
  return { p, options, stop, [Symbol.asyncDispose]: stop };
}

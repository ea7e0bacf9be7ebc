import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";

const folderOf = (name: string): string => join(import.meta.dir, "../../.tools/peers", name);

export const modulesOf = (name: string): string => join(folderOf(name), "node_modules");

/** Installs packages in a folder of their own, unless they are there. */
export async function install(name: string, manifest: object): Promise<void> {
  const folder = folderOf(name);
  const text = JSON.stringify({ private: true, ...manifest }, null, 2);
  const receipt = join(folder, "installed.json");
  if (!existsSync(receipt) || readFileSync(receipt, "utf8") !== text) {
    console.error(`Installing ${name} into .tools/peers/`);
    await Bun.write(join(folder, "package.json"), text);
    await $`${process.execPath} install --cwd ${folder} --ignore-scripts --silent`;
    await Bun.write(receipt, text);
  }
}

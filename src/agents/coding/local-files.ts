import { existsSync, realpathSync, statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import * as z from "zod";
import { messageOf, UserError } from "../../model/errors.ts";
import { contentHash, type Ingredients } from "../../model/hash.ts";
import { registerEnvSecrets } from "../../secrets/mask.ts";
import { digest } from "../built-in/options.ts";
import type { AnyOptions } from "./options.ts";

export interface Skill {
  name: string;
  folder: string;
  /** SKILL.md without a byte order mark or CRLF, for which some CLIs skip a skill in silence. */
  text: string;
}

/** The files on the host that an agent's options name, checked before anything is paid for. */
export interface LocalFiles {
  skills: Skill[];
  plugins: string[];
  settings: object | undefined;
  executable: string | undefined;
  ingredients: Ingredients;
}

export async function readLocalFiles(options: AnyOptions, root: string): Promise<LocalFiles> {
  const ingredients: Ingredients = {};

  function find(option: string, path: string | URL, kind: "file" | "folder"): string {
    const absolute = path instanceof URL || path.startsWith("file://") ? fileURLToPath(path) : resolve(root, path);
    if (existsSync(absolute) && statSync(absolute).isDirectory() === (kind === "folder")) return absolute;
    throw new UserError(`The agent's ${option}: there is no ${kind} at ${absolute}`, {
      fix: 'A path starts at the project root. To start at the file that names it, write new URL("./path", import.meta.url).',
    });
  }

  async function folder(option: string, path: string | URL): Promise<string> {
    const found = find(option, path, "folder");
    for await (const file of new Bun.Glob("**").scan({ cwd: found, dot: true, followSymlinks: true })) {
      if (file.startsWith(".git/")) continue;
      const bytes = await Bun.file(join(found, file)).bytes();
      ingredients[`${option} ${relative(root, join(found, file))}`] = contentHash(bytes);
    }
    return found;
  }

  const skills: Skill[] = [];
  for (const path of options.skills ?? []) {
    const skill = await readSkill(await folder("skills", path));
    if (skills.some(({ name }) => name === skill.name)) {
      throw new UserError(`Two of the agent's skills are named ${skill.name}.`, { fix: "Rename or remove one." });
    }
    skills.push(skill);
  }
  const plugins = await Promise.all((options.plugins ?? []).map((path) => folder("plugins", path)));

  const settings = options.settingsFile && (await readSettings(find("settingsFile", options.settingsFile, "file")));
  if (settings) ingredients.settingsFile = digest(settings);

  const executable = options.executable && realpathSync(find("executable", options.executable, "file"));
  if (executable) {
    const hasher = new Bun.CryptoHasher("sha256");
    for await (const chunk of Bun.file(executable).stream()) hasher.update(chunk);
    ingredients.executable = hasher.digest("base64url").slice(0, 16);
  }
  return { skills, plugins, settings: settings || undefined, executable, ingredients };
}

async function readSkill(folder: string): Promise<Skill> {
  const path = join(folder, "SKILL.md");
  if (!existsSync(path)) {
    throw new UserError(`There is no SKILL.md in ${folder}`, { fix: "List each skill's own folder in `skills`." });
  }
  const text = (await Bun.file(path).text()).replace(/\r\n?/g, "\n").trimStart();
  const [, header = ""] = /^---[ \t]*\n([\s\S]*?)\n---/.exec(text) ?? [];
  const [, name] = /^name:[ \t]*["']?([\w-]+)["']?[ \t]*$/m.exec(header) ?? [];
  if (name && /^description:\s*\S/m.test(header)) return { name, folder, text };
  throw new UserError(`${path} does not open with a name and a description, so the agent would not see the skill.`, {
    fix: "Start it with these lines, in UTF-8, with only letters, digits and hyphens in the name:\n---\nname: my-skill\ndescription: When to use it\n---",
  });
}

/** Run unattended, Claude Code ignores a settings file that does not parse. */
async function readSettings(path: string): Promise<object> {
  try {
    const settings = JSON.parse(await Bun.file(path).text());
    if (settings?.constructor !== Object) throw new Error("It holds another kind of value.");
    registerEnvSecrets(z.record(z.string(), z.string()).safeParse(settings.env).data ?? {});
    return settings;
  } catch (error) {
    throw new UserError(`${path} is not a JSON object. ${messageOf(error)}`, { fix: "Correct the settings file." });
  }
}

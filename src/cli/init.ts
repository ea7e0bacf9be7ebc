import { existsSync } from "node:fs";
import { relative, sep } from "node:path";
import type { Command } from "commander";
import { writeWhole } from "../platform/whole-file.ts";
import { CONFIG_FILE, findProjectRoot } from "../project/root.ts";
import { harmless } from "../report/text.ts";
import { CONFIG, examples, ownFolders } from "./init/examples.ts";
import { type Edits, gitignore, guidance } from "./init/notes.ts";
import { tsconfigs } from "./init/tsconfig.ts";
import { TYPES_FOLDER, writeTypes } from "./init/types.ts";

export function declare(command: Command): void {
  command
    .addHelpText("after", "\nRun again, it refreshes the editor's types and the guidance for coding agents.")
    .action(init);
}

/** The working directory, unless that is one of a project's own folders. */
function chooseRoot(): string {
  const root = findProjectRoot() ?? process.cwd();
  const [folder = ""] = relative(root, process.cwd()).split(sep);
  return ["evals", "experiments", "agents"].includes(folder) ? root : process.cwd();
}

async function init(): Promise<void> {
  process.chdir(chooseRoot());
  const folders = ownFolders();
  const added = examples(folders);
  // All is decided first, so that a file which cannot be read leaves the project as it was.
  const edits: Edits = {
    ...(existsSync(CONFIG_FILE) ? {} : { [CONFIG_FILE]: CONFIG }),
    ...added,
    ...tsconfigs(folders),
    ...gitignore(),
    ...guidance(),
  };
  await writeTypes();
  for (const [path, text] of Object.entries(edits)) {
    const verb = existsSync(path) ? "updated" : "created";
    writeWhole(path, (write) => write(text));
    console.log(harmless(`${verb}  ${path}`));
  }
  console.log(`wrote    ${TYPES_FOLDER}/ (types for your editor)`);
  console.log(
    Object.keys(added).length > 0
      ? "\nRun the example:     niceeval exp\nThen your own agent: niceeval docs quick-start"
      : "\nThis project has evals or experiments, so no example was added. See them with: niceeval list",
  );
}

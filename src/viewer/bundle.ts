// The binary holds the app ready built: scripts/compile.ts replaces this file with what it returns.
import { join } from "node:path";

/** The app's one script and one style sheet, and the files that went into them. */
export async function bundle(): Promise<{ script: string; style: string; inputs: string[] }> {
  const { outputs, metafile } = await Bun.build({
    entrypoints: [join(import.meta.dir, "../../ui/index.html")],
    minify: true,
    metafile: true,
    jsx: { importSource: "preact", development: false },
  });
  const read = async (extension: string): Promise<string> =>
    (await outputs.find(({ path }) => path.endsWith(extension))?.text()) ?? "";
  return { script: await read(".js"), style: await read(".css"), inputs: Object.keys(metafile?.inputs ?? {}) };
}

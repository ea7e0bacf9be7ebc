import { join } from "node:path";
import { RUNTIME_FLAGS } from "../src/platform/runtime-flags.ts";
import { bundle } from "../src/viewer/bundle.ts";
import { generateTypes } from "./types/generate.ts";

const root = join(import.meta.dir, "..");

/** Compiles the binary, for this machine unless `target` names another. It gives the files that went in. */
export async function compile(outfile: string, target: Bun.CompileBuildOptions = {}): Promise<string[]> {
  await generateTypes();
  // Built together with the binary, the viewer's script would be split into chunks, which a single page cannot load.
  const { inputs, ...app } = await bundle();
  const contents = `export const bundle = async () => (${JSON.stringify(app)});`;
  const { metafile } = await Bun.build({
    entrypoints: [join(root, "src/cli/main.ts")],
    root,
    format: "esm",
    bytecode: true,
    minify: { whitespace: true, syntax: true, identifiers: true, keepNames: true },
    splitting: true,
    metafile: true,
    plugins: [
      {
        name: "viewer",
        setup: (build) => void build.onLoad({ filter: /viewer\/bundle\.ts$/ }, () => ({ contents, loader: "js" })),
      },
    ],
    // An optional native addon of dockerode's SSH client.
    external: ["cpu-features"],
    compile: {
      ...target,
      outfile,
      execArgv: RUNTIME_FLAGS,
      assets: [join(root, "docs-site")],
      // Users' `exports` and `paths` must resolve, but the binary must not run the `preload` of the folder it is in.
      autoloadPackageJson: true,
      autoloadTsconfig: true,
      autoloadDotenv: false,
      autoloadBunfig: false,
    },
  });
  return [...Object.keys(metafile?.inputs ?? {}), ...inputs];
}

if (import.meta.main) {
  const outfile = process.argv[2] ?? "dist/niceeval";
  await compile(outfile);
  console.error(`Built ${outfile}`);
}

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { contentHash } from "../../model/hash.ts";
import { projectRoot } from "../call-site.ts";
import type { Config } from "../define/config.ts";
import { CONFIG_FILE } from "../root.ts";

const OWN_IMPORT = /^import .* from "niceeval(\/\w+)?";$/gm;
const OWN_CALL = /\b(defineConfig|Csv|Json|JUnit|Markdown)\(/g;

/** The config's code without the plain values in its default export. A call there stays, since it may do anything. */
function codeOf(source: string): string {
  const transpiler = new Bun.Transpiler({ loader: "ts", deadCodeElimination: true });
  // Once the export is an expression that nothing uses, the transpiler keeps only its side effects.
  const unexported = transpiler
    .transformSync(source)
    .replace(/^export default /m, "0, ")
    .replace(OWN_IMPORT, "")
    .replace(OWN_CALL, "/* @__PURE__ */ $&");
  return transpiler.transformSync(unexported);
}

/**
 * What the config counts as in a pin: the settings that can change a result, and its code, which may set things up for
 * the agent. The judge has its own part of a fingerprint, so changing it here keeps the turns.
 */
export function configHash({ pricing, graceMs, telemetry }: Config): string | undefined {
  const path = join(projectRoot, CONFIG_FILE);
  if (!existsSync(path)) return undefined;
  const code = codeOf(readFileSync(path, "utf8"));
  return contentHash(JSON.stringify([code, pricing, graceMs, telemetry && [telemetry.flushMs]]));
}

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { contentHash } from "../../model/hash.ts";
import { projectRoot } from "../call-site.ts";
import type { Config } from "../define/config.ts";
import { CONFIG_FILE } from "../root.ts";

/**
 * What the config counts as in a pin: the settings that can change a result, and the code around its default export,
 * which may set things up for the agent. The judge has its own part of a fingerprint, so changing it here keeps the turns.
 */
export function configHash({ pricing, graceMs, telemetry }: Config): string | undefined {
  const path = join(projectRoot, CONFIG_FILE);
  if (!existsSync(path)) return undefined;
  const withoutExport = new Bun.Transpiler({ loader: "ts", exports: { replace: { default: "" } } });
  const code = withoutExport.transformSync(readFileSync(path));
  return contentHash(JSON.stringify([code, pricing, graceMs, telemetry && [telemetry.flushMs]]));
}

// Which engine the `docker` command would use.
import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import * as z from "zod";
import { messageOf, UserError } from "../../model/errors.ts";
import { parse } from "../../model/parse.ts";

export interface Endpoint {
  /** A value of `DOCKER_HOST`, or empty for the usual socket. */
  host: string;
  /** A folder with a context's TLS files. */
  certificates?: string;
}

const Config = z.object({ currentContext: z.string().optional() });
const Context = z.object({ Endpoints: z.object({ docker: z.object({ Host: z.string().min(1) }) }) });

const mustFix = {
  code: "missing-prerequisite",
  fix: "Choose an engine with `docker context use NAME`, or set DOCKER_HOST.",
};

function read<Schema extends z.ZodType>(schema: Schema, path: string): z.output<Schema> | undefined {
  if (!existsSync(path)) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(new TextDecoder().decode(readFileSync(path)).trim() || "{}");
  } catch (error) {
    throw new UserError(`Could not read ${path}: ${messageOf(error)}`, mustFix);
  }
  return parse(schema, value, path, mustFix);
}

/** `DOCKER_HOST`, else the context that `DOCKER_CONTEXT` names, else the current one. */
export function currentEndpoint(env: NodeJS.ProcessEnv = process.env): Endpoint {
  if (env.DOCKER_HOST) return { host: env.DOCKER_HOST };
  const folder = env.DOCKER_CONFIG || join(homedir(), ".docker");
  const name = env.DOCKER_CONTEXT || read(Config, join(folder, "config.json"))?.currentContext;
  if (!name || name === "default") return { host: "" };
  const id = Bun.CryptoHasher.hash("sha256", name, "hex");
  const context = read(Context, join(folder, "contexts/meta", id, "meta.json"));
  if (!context) throw new UserError(`There is no Docker context "${name}" in ${folder}.`, mustFix);
  const certificates = join(folder, "contexts/tls", id, "docker");
  return { host: context.Endpoints.docker.Host, ...(existsSync(certificates) && { certificates }) };
}

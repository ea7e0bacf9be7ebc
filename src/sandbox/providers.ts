import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import * as z from "zod";
import { UserError } from "../model/errors.ts";
import { parse, strict } from "../model/parse.ts";
import type { ImageSource } from "./docker/image.ts";
import { projectFolder } from "./folders.ts";
import { forEnvironment, providerOf, type SandboxProvider } from "./provider.ts";

const hostPath = z
  .union([z.string().min(1), z.instanceof(URL)], "expected a path")
  .transform((path) =>
    path instanceof URL ? resolve(fileURLToPath(path)) : resolve(projectFolder, path.replace(/^~(?=\/|$)/, homedir())),
  );

export interface LocalSandboxOptions {
  /** On by default, since agents call their models. It is then this machine's own network. */
  network?: boolean;
  /** More host folders or files to show, read-only and at the same paths. Relative ones start at the project root. */
  readOnly?: readonly (string | URL)[];
  /** `"none"` runs commands directly on this machine, with all your rights. */
  isolation?: "bubblewrap" | "none";
}

const localSchema = strict({
  network: z.boolean().default(true),
  readOnly: z.array(hostPath).default([]),
  isolation: z.enum(["bubblewrap", "none"]).default("bubblewrap"),
}).refine(({ network, isolation }) => network || isolation !== "none", 'isolation: "none" cannot turn the network off');

/**
 * Runs commands on this machine under bubblewrap. They see the system's folders and their own workspace, but not your
 * home folder or the project.
 *
 * @example
 * export default defineExperiment({ agent, sandbox: localSandbox() });
 */
export function localSandbox(options: LocalSandboxOptions = {}): SandboxProvider {
  const { network, readOnly, isolation } = parse(localSchema, options, "localSandbox");
  const missing = readOnly.find((path) => !existsSync(path));
  if (missing) throw new UserError(`localSandbox: readOnly: there is no ${missing}.`);
  const walls = isolation === "none" ? undefined : { network, readOnly, project: projectFolder };
  return providerOf({
    name: "local",
    ingredients: async () => ({ "sandbox options": JSON.stringify(options) }),
    driver: async () => (await import("./local/driver.ts")).localDriver(walls),
  });
}

export type DockerSource =
  | { type: "image"; image: string }
  /** `context` is relative to the project root, and `file` (by default `Dockerfile`) to the context. */
  | { type: "dockerfile"; context: string | URL; file?: string };

export interface DockerSandboxOptions {
  /** By default the image `node:24-slim`. */
  source?: DockerSource;
  /** The source for each `environment` that evals name. */
  environments?: Record<string, DockerSource>;
  /** On by default, since agents call their models. */
  network?: boolean;
  cpus?: number;
  memoryMb?: number;
}

const sourceSchema = z.discriminatedUnion("type", [
  strict({ type: z.literal("image"), image: z.string().regex(/^\w[\w.:/@-]*$/, "expected an image name") }),
  strict({ type: z.literal("dockerfile"), context: hostPath, file: z.string().min(1).default("Dockerfile") }),
]);

const dockerSchema = strict({
  source: sourceSchema.default({ type: "image", image: "node:24-slim" }),
  environments: z.record(z.string(), sourceSchema).optional(),
  network: z.boolean().default(true),
  cpus: z.number().min(0.01).optional(),
  memoryMb: z.number().min(6).optional(),
});

/**
 * Runs commands in a fresh container, as a user who is not root. It honours `DOCKER_HOST`.
 *
 * @example
 * dockerSandbox({ environments: { python: { type: "image", image: "python:3.13-slim" } } });
 */
export function dockerSandbox(options: DockerSandboxOptions = {}): SandboxProvider {
  const { source: usual, environments, network, cpus, memoryMb } = parse(dockerSchema, options, "dockerSandbox");
  const source = (environment: string | undefined): ImageSource =>
    forEnvironment("dockerSandbox", environments, environment) ?? usual;
  return providerOf({
    name: "docker",
    async ingredients(environment, progress) {
      const image = await (await import("./docker/driver.ts")).imageFor(source(environment), progress);
      return { "sandbox image": image.version, "sandbox options": JSON.stringify({ network, cpus, memoryMb }) };
    },
    driver: async () => (await import("./docker/driver.ts")).dockerDriver({ source, network, cpus, memoryMb }),
  });
}

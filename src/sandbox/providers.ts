import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import * as z from "zod";
import { UserError } from "../model/errors.ts";
import { contentHash } from "../model/hash.ts";
import { parse, strict, timeoutField } from "../model/parse.ts";
import { registerEnvSecrets } from "../secrets/mask.ts";
import type { ImageSource } from "./docker/image.ts";
import { imageField, userField } from "./fields.ts";
import { projectFolder } from "./folders.ts";
import { modeOf, type NetworkSetting, networkField } from "./network/setting.ts";
import { forEnvironment, providerOf, type SandboxProvider } from "./provider.ts";

const hostPath = z
  .union([z.string().min(1), z.instanceof(URL)], "expected a path")
  .transform((path) =>
    path instanceof URL ? resolve(fileURLToPath(path)) : resolve(projectFolder, path.replace(/^~(?=\/|$)/, homedir())),
  );

export interface LocalSandboxOptions {
  /** By default the public internet, and nothing on this machine or a private range. */
  network?: NetworkSetting;
  /** More host folders or files to show, read-only and at the same paths. Relative ones start at the project root. */
  readOnly?: readonly (string | URL)[];
  /** `"none"` runs commands directly on this machine, with all your rights. */
  isolation?: "bubblewrap" | "none";
}

const localSchema = strict({
  network: networkField,
  readOnly: z.array(hostPath).default([]),
  isolation: z.enum(["bubblewrap", "none"]).default("bubblewrap"),
});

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
  const { network: _, ...given } = options;
  const bwrap = isolation === "none" ? undefined : { readOnly, project: projectFolder };
  return providerOf({
    name: "local",
    options: given,
    remake: localSandbox,
    networks: { own: network },
    cannotEnforce: ({ own, experiment }) =>
      bwrap || [own, experiment].every((setting) => setting === undefined || setting === "host")
        ? undefined
        : 'with isolation: "none" cannot turn the network off, or limit it',
    ingredients: async () => ({ "sandbox options": JSON.stringify(given) }),
    driver: async () => (await import("./local/driver.ts")).localDriver(bwrap),
  });
}

export type DockerSource =
  | { type: "image"; image: string }
  | {
      type: "dockerfile";
      /** Relative to the project root. */
      context: string | URL;
      /** Relative to the context. By default `Dockerfile`. */
      file?: string;
      /** Values for its `ARG`s. */
      args?: Record<string, string>;
      /** The stage to build. */
      target?: string;
      /** How long the build may take. By default an hour. */
      timeoutMs?: number;
    };

export interface DockerSandboxOptions {
  /** By default the image `node:24-slim`. */
  source?: DockerSource;
  /** The source for each `environment` that evals name. */
  environments?: Record<string, DockerSource>;
  /** By default the public internet, and nothing on this machine or a private range. */
  network?: NetworkSetting;
  /**
   * Who runs commands: `"root"`, a name, `"uid:gid"`, or `"image"` for the image's `USER` even if that is root. The image
   * is then left as it is. By default it is someone other than root, who is given the workspace.
   */
  user?: string;
  /** The workspace. By default the image's `WORKDIR`. */
  workdir?: string;
  /** Variables for the whole container. */
  env?: Record<string, string>;
  /** Runs the image's `ENTRYPOINT`, with a command that sleeps in place of its `CMD`. */
  entrypoint?: boolean;
  /** A Compose file whose other services run beside each sandbox. */
  compose?: {
    /** Relative to the project root. */
    file: string | URL;
    /** The service that is the sandbox. By default `main`. */
    service?: string;
    /** Values for the file's `${NAME}`s. None comes from the host. */
    variables?: Record<string, string>;
  };
  cpus?: number;
  memoryMb?: number;
}

const variables = z.record(z.string().regex(/^[^=\0]+$/), z.string());

const sourceSchema = z.discriminatedUnion("type", [
  strict({ type: z.literal("image"), image: imageField }),
  strict({
    type: z.literal("dockerfile"),
    context: hostPath,
    file: z.string().min(1).default("Dockerfile"),
    args: variables.optional(),
    target: z.string().min(1).optional(),
    timeoutMs: timeoutField,
  }),
]);

const dockerSchema = strict({
  source: sourceSchema.default({ type: "image", image: "node:24-slim" }),
  environments: z.record(z.string(), sourceSchema).optional(),
  network: networkField,
  user: userField.optional(),
  workdir: z.string().startsWith("/", "expected an absolute path").optional(),
  env: variables.optional(),
  entrypoint: z.boolean().optional(),
  compose: strict({
    file: hostPath,
    service: z.string().min(1).default("main"),
    variables: variables.default({}),
  }).optional(),
  cpus: z.number().min(0.01).optional(),
  memoryMb: z.number().min(6).optional(),
});

/**
 * Runs commands in a fresh container, on the engine that the `docker` command would use.
 *
 * @example
 * dockerSandbox({ environments: { python: { type: "image", image: "python:3.13-slim" } } });
 */
export function dockerSandbox(options: DockerSandboxOptions = {}): SandboxProvider {
  const { source: usual, environments, network, ...rest } = parse(dockerSchema, options, "dockerSandbox");
  const { network: _, ...given } = options;
  registerEnvSecrets({ ...rest.env, ...rest.compose?.variables });
  const source = (environment: string | undefined): ImageSource =>
    forEnvironment("dockerSandbox", environments, environment) ?? usual;
  return providerOf({
    name: "docker",
    options: given,
    remake: dockerSandbox,
    networks: { own: network },
    cannotEnforce: (networks) =>
      rest.compose && modeOf(networks) === "host" ? 'cannot have both `compose` and network: "host"' : undefined,
    async ingredients(environment, progress = () => {}, { dry = false } = {}) {
      const { compose, env, ...plain } = rest;
      const { imageIngredients } = await import("./docker/driver.ts");
      return {
        ...(await imageIngredients(source(environment), compose, { progress, dry })),
        "sandbox options": JSON.stringify({ ...plain, env: env && contentHash(JSON.stringify(env)) }),
      };
    },
    driver: async () => (await import("./docker/driver.ts")).dockerDriver({ ...rest, source }),
  });
}

// `task.toml`. Every key is either honoured or refused, so a task never runs as something other than what it says.
import * as z from "zod";
import { messageOf, UserError } from "../model/errors.ts";
import { parse, strict } from "../model/parse.ts";

/** The newest `schema_version` that this was written against. */
const KNOWN_VERSION = /^1(\.\d+)*$/;

/** Built on first use, since most projects that import the loaders have no such task. */
function schemas() {
  const text = z.string().min(1);
  // A timer holds about 24 days, and an attempt's timeout is a sum of these.
  const seconds = z.number().positive().max(1e6);
  const pause = z.number().nonnegative().max(1e6);
  const user = z.union([text, z.int().nonnegative()], "expected a name or a uid").transform(String).optional();
  const variables = z
    .record(z.string().regex(/^[A-Za-z_]\w*$/, "expected only letters, digits and _ in its name"), z.string())
    .default({});
  const refused = (why: string) => z.never(`niceeval cannot ${why}`).optional();
  const megabytes = z.int().positive().optional();
  const size = z
    .string()
    .regex(/^\s*\d+(\.\d+)?[GMK]\s*$/i, 'expected a size such as "2G" or "512M"')
    .transform((given) =>
      Math.trunc(Number.parseFloat(given) * 1024 ** ("KMG".indexOf(given.trim().slice(-1).toUpperCase()) - 1)),
    )
    .optional();
  const serviceName = z
    .string()
    .regex(/^[a-z0-9][\w.-]*$/i, "expected the name of a compose service")
    .default("main");
  const climbs = (path: string): boolean => path.split("/").includes("..");

  const network = {
    network_mode: z.enum(["public", "no-network", "allowlist"]).optional(),
    allowed_hosts: z
      .array(
        z
          .string()
          .trim()
          .regex(/^([^:]+|[\da-f]*:[\da-f]*:[\da-f:./]*)$/i, "expected a host or a range, with no port"),
      )
      .optional(),
  };
  const hostsNeedList = z.refine<NetworkKeys>(
    ({ network_mode, allowed_hosts }) => !allowed_hosts?.length || network_mode === "allowlist",
    'allowed_hosts needs network_mode = "allowlist"',
  );

  const healthcheck = strict({
    command: text,
    interval_sec: pause.default(5),
    timeout_sec: seconds.default(30),
    start_period_sec: pause.default(0),
    start_interval_sec: pause.default(5),
    retries: z.int().nonnegative().default(3),
  });

  const mcpServer = strict({
    name: z.string().regex(/^[\w-]+$/, "expected only letters, digits, - and _"),
    transport: z.enum(["stdio", "sse", "streamable-http", "http"]).default("sse"),
    url: text.optional(),
    command: text.optional(),
    args: z.array(z.string()).default([]),
    headers: z.record(z.string(), z.string()).default({}),
  }).refine(
    ({ transport, url, command, args, headers }) =>
      transport === "stdio"
        ? command && !url && Object.keys(headers).length === 0
        : url && !command && args.length === 0,
    'expected `command` and `args` with transport = "stdio", and `url` and `headers` with any other',
  );

  const environment = strict({
    ...network,
    allow_internet: z.boolean().optional(),
    build_timeout_sec: seconds.default(600),
    docker_image: text.optional(),
    os: z
      .string()
      .regex(/^linux$/i, "niceeval cannot run any but Linux containers")
      .optional(),
    cpus: z.number().min(0.01).optional(),
    memory_mb: megabytes,
    memory: size,
    storage_mb: megabytes,
    storage: size,
    gpus: z.literal(0, "niceeval cannot give a sandbox GPUs").optional(),
    gpu_types: z.array(z.string()).max(0, "niceeval cannot give a sandbox GPUs").optional(),
    tpu: refused("give a sandbox TPUs"),
    mcp_servers: z.array(mcpServer).default([]),
    env: variables,
    skills_dir: text.optional(),
    healthcheck: healthcheck.optional(),
    workdir: z.string().startsWith("/", "expected an absolute path").optional(),
  })
    .check(hostsNeedList)
    .refine(({ memory, memory_mb }) => !memory || !memory_mb || memory === memory_mb, "memory and memory_mb differ")
    .refine(
      ({ storage, storage_mb }) => !storage || !storage_mb || storage === storage_mb,
      "storage and storage_mb differ",
    );

  const agent = strict({ ...network, timeout_sec: seconds.optional(), user }).check(hostsNeedList);

  const verifier = strict({
    ...network,
    timeout_sec: seconds.default(600),
    env: variables,
    user,
    environment_mode: z.enum(["shared", "separate"]).optional(),
    environment: environment
      .refine(
        ({ mcp_servers, skills_dir }) => mcp_servers.length === 0 && !skills_dir,
        "no agent works there, so it takes no mcp_servers or skills_dir",
      )
      .optional(),
    collect: z
      .array(strict({ command: text, service: serviceName, timeout_sec: seconds.default(60), user }))
      .default([]),
  })
    .check(hostsNeedList)
    .refine(
      ({ environment_mode, environment }) => environment_mode !== "shared" || !environment,
      'environment_mode = "shared" cannot have an environment of its own',
    );

  const artifact = strict({
    source: text.refine((path) => !climbs(path), "must not hold .."),
    destination: z
      .string()
      .refine((path) => !climbs(path) && !path.startsWith("/"), "expected a relative path with no ..")
      .optional(),
    exclude: z.array(text).default([]),
    service: serviceName,
  });
  const artifacts = z
    .array(z.preprocess((given) => (typeof given === "string" ? { source: given } : given), artifact))
    .default([]);

  const step = strict({
    name: z.string().regex(/^(?!\.\.?$)[^/\\\p{Cc}]+$/u, "expected the name of a folder in steps/"),
    agent: agent.prefault({}),
    verifier: verifier.prefault({}),
    min_reward: z
      .union([z.number(), z.record(z.string(), z.number())], "expected a number, or one for each reward")
      .optional(),
    healthcheck: healthcheck.optional(),
    artifacts,
  });

  const version = z.string().regex(KNOWN_VERSION, "niceeval reads version 1 of the format").optional();
  const task = strict({
    schema_version: version,
    version,
    source: z.string().optional(),
    task: strict({
      name: text,
      version: text.optional(),
      description: z.string().optional(),
      authors: z.array(z.unknown()).optional(),
      keywords: z.array(z.string()).optional(),
    }).optional(),
    metadata: z.record(z.string(), z.unknown()).default({}),
    environment: environment.prefault({}),
    agent: agent.prefault({}),
    verifier: verifier.prefault({}),
    solution: strict({ env: variables }).prefault({}),
    artifacts,
    multi_step_reward_strategy: z.enum(["mean", "final"]).default("mean"),
    steps: z
      .array(step)
      .refine((steps) => new Set(steps.map(({ name }) => name)).size === steps.length, "two have the same name")
      .default([]),
  });
  return task;
}

export interface NetworkKeys {
  network_mode?: "public" | "no-network" | "allowlist";
  allowed_hosts?: string[];
  allow_internet?: boolean;
}

export type TaskConfig = z.output<ReturnType<typeof schemas>>;
export type EnvironmentConfig = TaskConfig["environment"];
export type StepConfig = TaskConfig["steps"][number];
export type ArtifactConfig = TaskConfig["artifacts"][number];
export type Healthcheck = NonNullable<StepConfig["healthcheck"]>;

let schema: ReturnType<typeof schemas> | undefined;

export function unsupported(
  message: string,
  fix = "Correct the task, or leave it out with the experiment's `evals`.",
): UserError {
  return new UserError(message, { code: "unsupported-task", fix });
}

/** `file` names it in an error. */
export function readConfig(bytes: Uint8Array, file: string): TaskConfig {
  schema ??= schemas();
  try {
    return parse(schema, Bun.TOML.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes)), file);
  } catch (error) {
    throw unsupported(error instanceof UserError ? error.message : `${file} is not TOML: ${messageOf(error)}`);
  }
}

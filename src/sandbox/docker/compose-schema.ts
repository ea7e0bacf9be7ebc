// The part of the Compose format that is honoured. Any other key is an error.
import * as z from "zod";
import { imageField } from "../fields.ts";
import { durationMs, sizeBytes, splitWords } from "./compose-values.ts";

/** Keys that start with `x-` are the file's own notes. */
function honoured<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  const withoutNotes = (value: unknown): unknown =>
    typeof value === "object" && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value ?? {}).filter(([key]) => !key.startsWith("x-")))
      : value;
  const error = (issue: z.core.$ZodRawIssue): string | undefined =>
    issue.code === "unrecognized_keys" ? `niceeval does not honour ${issue.keys.join(", ")}` : undefined;
  return z.preprocess(withoutNotes, z.strictObject(shape, { error }));
}

const text = z.union([z.string(), z.number(), z.boolean()], "expected text").transform(String);
const name = z.string().regex(/^\w[\w.-]*$/, "expected a name of letters, digits, dots and dashes");
const flag = text.pipe(z.stringbool());

const readAs = <T>(read: (value: string) => T | undefined, what: string): z.ZodType<T> =>
  text.transform((value, context) => {
    const found = read(value);
    if (found === undefined) context.addIssue(`expected ${what}`);
    return found as T;
  });
const duration = readAs(durationMs, "a time such as 5s");
// A limit that comes from a variable which is not set is none.
const size = readAs((value) => (value === "" ? 0 : sizeBytes(value)), "a size such as 512m");
const amount = readAs((value) => (Number(value) >= 0 ? Number(value) : undefined), "a number");

/** Most values have a short form, which `long` turns into the other. */
const either = <T>(
  long: (value: never) => unknown,
  isShort: (value: unknown) => boolean,
  schema: z.ZodType<T>,
): z.ZodType<T> => z.preprocess((value) => (isShort(value) ? long(value as never) : value), schema);
const isText = (value: unknown): boolean => typeof value === "string";
const list = <T>(item: z.ZodType<T>): z.ZodType<T[]> => either((one) => [one], isText, z.array(item));
const table = <T>(item: z.ZodType<T>): z.ZodType<Record<string, T>> =>
  either((names: string[]) => Object.fromEntries(names.map((key) => [key, {}])), Array.isArray, z.record(name, item));

const command = either(
  (line: string) => splitWords(line) ?? null,
  isText,
  z.array(text, "expected a command, with its quotes closed"),
);

/** A name with no value takes it from the variables. */
const pairs = either(
  (lines: unknown[]) =>
    Object.fromEntries(lines.map((line) => String(line).split(/=(.*)/s, 2)).map(([key, value = null]) => [key, value])),
  Array.isArray,
  z.record(z.string(), text.nullable()),
);

const mount = either(
  (line: string) => {
    const [first, target, mode = "rw"] = line.split(":");
    if (target === undefined) return { type: "volume", target: first };
    const type = /^[./~]/.test(line) ? "bind" : "volume";
    return { type, source: first, target, read_only: mode.split(",").includes("ro") };
  },
  isText,
  honoured({
    type: z.enum(["bind", "volume", "tmpfs"]),
    source: z.string().min(1).optional(),
    target: z.string().startsWith("/"),
    read_only: flag.optional(),
  }),
);

/** Those that give no power over the host, beside the ones that every container has. */
const CAPABILITIES = [
  ...["SYS_PTRACE", "SYS_NICE", "SYS_RESOURCE", "IPC_LOCK", "NET_ADMIN", "NET_RAW", "NET_BIND_SERVICE", "CHOWN"],
  ...[
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "SETGID",
    "SETUID",
    "SETPCAP",
    "SETFCAP",
    "SYS_CHROOT",
    "AUDIT_WRITE",
  ],
];
const capability = z.string().refine((given) => CAPABILITIES.includes(given.toUpperCase().replace(/^CAP_/, "")), {
  error: ({ input }) => `${input} would give the container power over the host`,
});

const limits = honoured({ cpus: amount.optional(), memory: size.optional() });

const service = honoured({
  image: imageField.optional(),
  build: either(
    (context) => ({ context }),
    isText,
    honoured({
      context: z.string().default("."),
      dockerfile: z.string().default("Dockerfile"),
      args: pairs.default({}),
      target: z.string().optional(),
    }),
  ).optional(),
  pull_policy: z.enum(["missing", "if_not_present", "never", "build"]).optional(),
  command: command.nullish(),
  entrypoint: command.nullish(),
  environment: pairs.default({}),
  env_file: list(z.string()).default([]),
  working_dir: z.string().startsWith("/").optional(),
  user: text.optional(),
  hostname: name.optional(),
  container_name: name.optional(),
  depends_on: table(
    honoured({
      condition: z
        .enum(["service_started", "service_healthy", "service_completed_successfully"])
        .default("service_started"),
    }),
  ).default({}),
  healthcheck: honoured({
    test: either((line) => ["CMD-SHELL", line], isText, z.array(text)).optional(),
    disable: flag.optional(),
    interval: duration.optional(),
    timeout: duration.optional(),
    start_period: duration.optional(),
    start_interval: duration.optional(),
    retries: amount.optional(),
  }).optional(),
  volumes: z.array(mount).default([]),
  tmpfs: list(z.string()).default([]),
  networks: table(honoured({ aliases: z.array(name).default([]) })).optional(),
  network_mode: z
    .string()
    .regex(/^(none|service:.+)$/, 'only "none" and "service:NAME" are honoured')
    .optional(),
  extra_hosts: z.array(z.string().regex(/^[\w.-]+[:=][\da-f.:]+$/i, "expected NAME:ADDRESS")).default([]),
  // Services reach each other's ports without these, and nothing is published on the host.
  expose: z.array(z.unknown()).optional(),
  ports: z.array(z.unknown()).optional(),
  privileged: flag.refine((on) => !on, "would give the container power over the host").optional(),
  cap_add: z.array(capability).optional(),
  cap_drop: z.array(z.string()).optional(),
  init: flag.optional(),
  tty: flag.optional(),
  stdin_open: flag.optional(),
  restart: z.enum(["no", "always", "on-failure", "unless-stopped"]).optional(),
  shm_size: size.optional(),
  cpus: amount.optional(),
  mem_limit: size.optional(),
  deploy: honoured({ resources: honoured({ limits: limits.optional() }).optional() }).optional(),
});
export type ServiceFields = z.output<typeof service>;

export const composeSchema = honoured({
  version: text.optional(),
  name: z.string().optional(),
  services: z.record(name, service),
  networks: z.record(name, honoured({ driver: z.literal("bridge").optional(), internal: flag.optional() })).nullish(),
  volumes: z.record(name, honoured({ driver: z.literal("local").optional() })).nullish(),
});

// Reads a Compose file. It may have come with a downloaded task, so it gets nothing of the host's but its own folder.
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { parseEnv } from "node:util";
import { messageOf, UserError } from "../../model/errors.ts";
import { contentHash } from "../../model/hash.ts";
import { parse } from "../../model/parse.ts";
import { isWithin, projectFolder } from "../folders.ts";
import { hostEntries } from "../transfer.ts";
import { composeSchema, type ServiceFields } from "./compose-schema.ts";
import { interpolate } from "./compose-values.ts";
import { hashEntries, type ImageSource } from "./image.ts";

export interface ComposeOptions {
  /** Absolute. */
  file: string;
  service: string;
  variables: Record<string, string>;
}

/** A bind mount's `source` is absolute here. */
export interface Service extends Omit<ServiceFields, "networks"> {
  name: string;
  /** Only the sandbox's own may have none. */
  source: ImageSource | undefined;
  env: Record<string, string>;
  /** Its other names on each network that it is on. */
  networks: Record<string, { aliases: string[] }>;
  /** None of its networks leads out. */
  isolated: boolean;
}

export interface ComposeFile {
  main: Service;
  others: Service[];
  /** Of the services and the files that they mount, but not their images. */
  hash(): string;
}

const FILE_LIMIT = 2 ** 20;
/** YAML's aliases can make a small file stand for a huge one. */
const VALUE_LIMIT = 100_000;

const files = new WeakMap<ComposeOptions, ComposeFile>();

export function readCompose(options: ComposeOptions): ComposeFile {
  return files.getOrInsertComputed(options, () => {
    const fault = { code: "sandbox-image", fix: "For the keys that are honoured: niceeval docs sandbox-providers" };
    try {
      return read(options);
    } catch (error) {
      throw new UserError(`${options.file}: ${messageOf(error).replace(/^compose: /, "")}`, fault);
    }
  });
}

function textOf(path: string): string {
  const stats = statSync(path, { throwIfNoEntry: false });
  if (!stats?.isFile()) throw new Error(`there is no file ${path}.`);
  if (stats.size > FILE_LIMIT) throw new Error(`${path} is larger than 1 MiB.`);
  return new TextDecoder().decode(readFileSync(path));
}

function read({ file, service: mainName, variables: given }: ComposeOptions): ComposeFile {
  const yaml = Bun.YAML.parse(textOf(file));
  const folder = realpathSync(dirname(file));
  const own = (path: string, ...alsoIn: string[]): string => {
    const whole = resolve(folder, path);
    const real = existsSync(whole) ? realpathSync(whole) : whole;
    if (!path.startsWith("~") && [folder, ...alsoIn].some((parent) => isWithin(real, parent))) return real;
    throw new Error(`${path} is outside the file's folder.`);
  };
  const variablesIn = (path: string): Record<string, string> => parseEnv(textOf(own(path))) as Record<string, string>;
  const variables = { ...(existsSync(join(folder, ".env")) && variablesIn(".env")), ...given };
  const filled = (pairs: Record<string, string | null>): Record<string, string> =>
    Object.fromEntries(
      Object.entries(pairs).flatMap(([key, value]) =>
        value === null && !Object.hasOwn(variables, key) ? [] : [[key, value ?? variables[key] ?? ""]],
      ),
    );

  let values = 0;
  function expand(value: unknown): unknown {
    if (++values > VALUE_LIMIT) throw new Error("it holds more than 100,000 values.");
    if (typeof value === "string") return interpolate(value, variables);
    if (typeof value !== "object" || value === null) return value;
    if (Array.isArray(value)) return value.map(expand);
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, expand(inner)]));
  }
  const expanded = expand(yaml) as { services?: Record<string, unknown> } | null;
  // A file may say nothing of the sandbox itself.
  if (expanded?.services && typeof expanded.services === "object") expanded.services[mainName] ??= {};
  const document = parse(composeSchema, expanded, "compose");

  function serviceOf([name, fields]: [string, ServiceFields]): Service {
    const { image, build, environment, env_file, network_mode, volumes } = fields;
    if (!image && !build && name !== mainName) throw new Error(`the service ${name} has no image and no build.`);
    const networks = network_mode ? {} : (fields.networks ?? { default: { aliases: [] } });
    for (const network of Object.keys(networks)) {
      if (network !== "default" && !document.networks?.[network]) throw new Error(`there is no network ${network}.`);
    }
    const source: ImageSource | undefined = build
      ? {
          type: "dockerfile",
          context: own(build.context, projectFolder),
          file: build.dockerfile,
          args: filled(build.args),
          target: build.target,
        }
      : image
        ? { type: "image", image }
        : undefined;
    return {
      ...fields,
      name,
      source,
      env: Object.assign({}, ...env_file.map(variablesIn), filled(environment)),
      volumes: volumes.map((mount) => (mount.type === "bind" ? { ...mount, source: own(mount.source ?? ".") } : mount)),
      networks,
      isolated:
        !network_mode?.startsWith("service:") &&
        Object.keys(networks).every((network) => document.networks?.[network]?.internal),
    };
  }

  const services = Object.entries(document.services).map(serviceOf);
  const main = services.find(({ name }) => name === mainName) as Service;
  if (main.network_mode?.startsWith("service:")) throw new Error(`${mainName} must have a network of its own.`);
  checkOrder(services);
  return {
    main,
    others: services.filter((service) => service !== main),
    hash() {
      const mounted = services.flatMap(({ volumes }) => volumes).filter(({ type }) => type === "bind");
      const contents = mounted.map(({ source = "" }) => existsSync(source) && hashEntries(hostEntries(source, "/")));
      // The project may be in another place on another machine.
      return contentHash(JSON.stringify([services, contents]).replaceAll(folder, "").replaceAll(projectFolder, ""));
    },
  };
}

/** The services that must be there before this one starts. */
export function needsOf({ depends_on, network_mode }: Service): string[] {
  return [...Object.keys(depends_on), ...(network_mode?.match(/(?<=^service:).*/) ?? [])];
}

function checkOrder(services: readonly Service[]): void {
  for (const service of services) {
    const missing = needsOf(service).find((needed) => !services.some(({ name }) => name === needed));
    if (missing) throw new Error(`${service.name} needs ${missing}, which is not a service.`);
  }
  for (let left = services; left.length > 0; ) {
    const waiting = left.filter((service) => left.some(({ name }) => needsOf(service).includes(name)));
    if (waiting.length === left.length)
      throw new Error(`${left.map(({ name }) => name).join(", ")} wait for each other.`);
    left = waiting;
  }
}

import { existsSync, readFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import type Docker from "dockerode";
import { messageOf, UserError } from "../../model/errors.ts";
import { contentHash } from "../../model/hash.ts";
import { aborted } from "../../platform/deadline.ts";
import { formatDuration } from "../../text/format.ts";
import type { CreateRequest } from "../driver.ts";
import type { Entry } from "../transfer.ts";
import { contextEntries } from "./context.ts";
import { type Engine, statusOf } from "./engine.ts";
import { follow } from "./progress.ts";

export interface BuildSource {
  type: "dockerfile";
  context: string;
  file: string;
  args?: Record<string, string>;
  target?: string;
  timeoutMs?: number;
}
export type ImageSource = { type: "image"; image: string } | BuildSource;

export interface Image {
  id: string;
  user: string;
  workingDir: string;
  /** Its own `HOME`, if it sets one. */
  home: string | undefined;
  entrypoint: string[];
  command: string[];
  healthcheck: Docker.HealthConfig | undefined;
}

const USUAL_LIMIT_MS = 60 * 60_000;

export interface ImageRequest {
  progress(message: string): void;
  dry: boolean;
}

/**
 * What results depend on: the hash of a build's context, or a named image's digest. A registry tells that without a pull,
 * so it is the same before the image is fetched and after.
 */
export async function versionOf(
  engineOf: () => Promise<Engine>,
  source: ImageSource,
  request: ImageRequest,
): Promise<string> {
  if (source.type === "dockerfile") return contextOf(source).version;
  const engine = await engineOf();
  const image = engine.docker.getImage(source.image);
  const local = await image.inspect().catch(() => undefined);
  if (local) return digestOf(local, source.image);
  const remote = await image.distribution({ abortSignal: AbortSignal.timeout(30_000) }).catch(() => undefined);
  if (remote) return remote.Descriptor.digest;
  if (request.dry) return "not pulled yet";
  await ensureImage(engine, source, { ...request, signal: new AbortController().signal });
  return digestOf(await image.inspect(), source.image);
}

/** An image that was made here has no digest. */
function digestOf({ Id, RepoDigests }: Docker.ImageInspectInfo, name: string): string {
  const repository = (text: string): string =>
    text.replace(/(:[^:/@]*)?(@.*)?$/, "").replace(/^(docker\.io\/)?(library\/)?/, "");
  const named = [name, ...(RepoDigests ?? [])].find((one) => one.includes("@") && repository(one) === repository(name));
  return named?.split("@")[1] ?? Id;
}

const images = new Map<string, Promise<Image>>();

/** Pulls or builds the image if the engine lacks it, once however many ask. `signal` ends only this caller's wait. */
export async function ensureImage(
  engine: Engine,
  source: ImageSource,
  { progress, signal }: Pick<CreateRequest, "progress" | "signal">,
): Promise<Image> {
  signal.throwIfAborted();
  const made = images.getOrInsertComputed(JSON.stringify(source), () => fetchImage(engine, source, progress));
  await Promise.race([made, aborted(signal)]);
  signal.throwIfAborted();
  return made;
}

async function fetchImage(engine: Engine, source: ImageSource, progress: (message: string) => void): Promise<Image> {
  const plan = source.type === "image" ? pullPlan(engine, source.image) : buildPlan(engine, source);
  const inspect = (): Promise<Docker.ImageInspectInfo> => engine.docker.getImage(plan.name).inspect();
  const { Id, Config } = await inspect().catch(async (error) => {
    const signal = AbortSignal.timeout(plan.limitMs);
    try {
      if (statusOf(error) !== 404) throw error;
      progress(plan.doing);
      await plan.run(signal, (step) => progress(`${plan.doing}: ${step}`));
      return await inspect();
    } catch (cause) {
      const why = signal.aborted ? `it took longer than ${formatDuration(plan.limitMs)}.` : messageOf(cause).trim();
      throw new UserError(`${plan.failure}: ${why}`, { code: "sandbox-image", fix: plan.fix });
    }
  });
  return {
    id: Id,
    user: Config?.User ?? "",
    workingDir: Config?.WorkingDir ?? "",
    home: Config?.Env?.findLast((pair) => pair.startsWith("HOME="))?.slice("HOME=".length),
    entrypoint: [Config?.Entrypoint ?? []].flat(),
    command: Config?.Cmd ?? [],
    healthcheck: (Config as { Healthcheck?: Docker.HealthConfig } | undefined)?.Healthcheck,
  };
}

interface Plan {
  name: string;
  limitMs: number;
  doing: string;
  failure: string;
  fix: string;
  run(signal: AbortSignal, onStep: (step: string) => void): Promise<void>;
}

function pullPlan({ docker }: Engine, name: string): Plan {
  // Without a tag, the engine would pull them all.
  const tagged = /[:@][^/]*$/.test(name) ? name : `${name}:latest`;
  return {
    name,
    limitMs: USUAL_LIMIT_MS,
    doing: `Pulling ${name}`,
    failure: `The Docker image ${name} is not on the engine, and could not be pulled`,
    fix: `Check its name, or fetch it yourself with: docker pull ${name}`,
    run: async (abortSignal, onStep) => follow(await docker.pull(tagged, { abortSignal }), abortSignal, onStep),
  };
}

function buildPlan(engine: Engine, source: BuildSource): Plan {
  const { entries, version } = contextOf(source);
  const dockerfile = resolve(source.context, source.file);
  const name = `niceeval-build:b${version}`;
  return {
    name,
    limitMs: source.timeoutMs ?? USUAL_LIMIT_MS,
    doing: `Building ${source.file}`,
    failure: `Could not build ${dockerfile}`,
    fix: `To see the whole log: docker build -f ${dockerfile} ${source.context}`,
    run: async (signal, onStep) => (await import("./build.ts")).build(engine, source, entries, name, signal, onStep),
  };
}

/** What a change to any of these files changes. */
export function hashEntries(entries: readonly Entry[]): string {
  const hashes = entries.map((entry) => [
    entry.path,
    entry.mode & 0o100,
    "source" in entry ? contentHash(readFileSync(entry.source)) : "target" in entry && entry.target,
  ]);
  return contentHash(JSON.stringify(hashes));
}

const contexts = new Map<string, { entries: Entry[]; version: string }>();

function contextOf({ context, file, args, target }: BuildSource): { entries: Entry[]; version: string } {
  return contexts.getOrInsertComputed(JSON.stringify([context, file, args, target]), () => {
    const dockerfile = resolve(context, file);
    const fault = {
      code: "sandbox-image",
      fix: "`context` is relative to the project root, and `file` must lie inside it.",
    };
    if (!existsSync(dockerfile) || relative(context, dockerfile).startsWith("..")) {
      throw new UserError(`There is no ${file} in the Docker context ${context}.`, fault);
    }
    try {
      const entries = contextEntries(context, dockerfile);
      return { entries, version: contentHash(JSON.stringify([file, args, target, hashEntries(entries)])) };
    } catch (error) {
      throw new UserError(`Could not read the Docker context ${context}: ${messageOf(error)}`, {
        ...fault,
        fix: "Leave that file out with a .dockerignore.",
      });
    }
  });
}

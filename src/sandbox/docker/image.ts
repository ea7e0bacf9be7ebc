import { existsSync, readFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import type Docker from "dockerode";
import { messageOf, UserError } from "../../model/errors.ts";
import { contentHash } from "../../model/hash.ts";
import { pack } from "../transfer.ts";
import { contextEntries } from "./context.ts";
import { statusOf } from "./engine.ts";

export type ImageSource = { type: "image"; image: string } | { type: "dockerfile"; context: string; file: string };

export interface Image {
  id: string;
  /** What results depend on: the id of a named image, or the hash of a build's context. */
  version: string;
  user: string;
  workingDir: string;
}

const images = new Map<string, Promise<Image>>();

/** Pulls or builds the image if the engine lacks it, once however many ask. */
export function ensureImage(docker: Docker, source: ImageSource, progress: (message: string) => void): Promise<Image> {
  return images.getOrInsertComputed(JSON.stringify(source), async () => {
    const plan = source.type === "image" ? pullPlan(docker, source.image) : buildPlan(docker, source);
    const inspect = (): Promise<Docker.ImageInspectInfo> => docker.getImage(plan.name).inspect();
    const { Id, Config } = await inspect().catch(async (error) => {
      try {
        if (statusOf(error) !== 404) throw error;
        progress(plan.doing);
        await follow(docker, await plan.start(), (step) => progress(`${plan.doing}: ${step}`));
        return await inspect();
      } catch (cause) {
        throw new UserError(`${plan.failure}: ${messageOf(cause).trim()}`, {
          code: "missing-prerequisite",
          fix: plan.fix,
        });
      }
    });
    return { id: Id, version: plan.version ?? Id, user: Config?.User ?? "", workingDir: Config?.WorkingDir ?? "" };
  });
}

interface Plan {
  name: string;
  version?: string;
  doing: string;
  failure: string;
  fix: string;
  start(): Promise<NodeJS.ReadableStream>;
}

function pullPlan(docker: Docker, name: string): Plan {
  return {
    name,
    doing: `Pulling ${name}`,
    failure: `The Docker image ${name} is not on the engine, and could not be pulled`,
    fix: `Check its name, or fetch it yourself with: docker pull ${name}`,
    // Without a tag, the engine would pull them all.
    start: () => docker.pull(/[:@][^/]*$/.test(name) ? name : `${name}:latest`),
  };
}

function buildPlan(docker: Docker, { context, file }: { context: string; file: string }): Plan {
  const dockerfile = resolve(context, file);
  if (!existsSync(dockerfile) || relative(context, dockerfile).startsWith("..")) {
    throw new UserError(`There is no ${file} in the Docker context ${context}.`, {
      fix: "`context` is relative to the project root, and `file` must lie inside it.",
    });
  }
  const entries = contextEntries(context, dockerfile);
  const hashes = entries.map((entry) => [
    entry.path,
    entry.mode & 0o100,
    "source" in entry ? contentHash(readFileSync(entry.source)) : "target" in entry && entry.target,
  ]);
  const version = contentHash(JSON.stringify([file, hashes]));
  const name = `niceeval-build:b${version}`;
  return {
    name,
    version,
    doing: `Building ${file}`,
    failure: `Could not build ${dockerfile}`,
    fix: `To see the whole log: docker build -f ${dockerfile} ${context}`,
    start: async () =>
      docker.buildImage(await pack(entries), { t: name, dockerfile: relative(context, dockerfile), forcerm: true }),
  };
}

interface ProgressEvent {
  error?: string;
  stream?: string;
  status?: string;
  progress?: string;
}

/** A failed pull or build still answers 200, and says so only in its last event. */
function follow(docker: Docker, stream: NodeJS.ReadableStream, onStep: (step: string) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    const onEnd = (error: Error | null, events: ProgressEvent[]): void => {
      const failure = events?.find((event) => event.error)?.error;
      const log = events?.slice(-8).map((event) => event.stream ?? "");
      if (error || failure) reject(error ?? new Error(`${failure}\n${log.join("")}`));
      else resolve();
    };
    docker.modem.followProgress(stream, onEnd, ({ stream, status, progress }: ProgressEvent) => {
      if (stream?.startsWith("Step ")) onStep(stream.trim());
      if (status) onStep(`${status} ${progress?.replace(/\[.*\]\s*/, "") ?? ""}`.trim());
    });
  });
}

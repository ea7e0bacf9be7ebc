// The mounts, limits and networks that Compose services are given, and their removal.
import { existsSync, statSync } from "node:fs";
import type Docker from "dockerode";
import { messageOf, UserError } from "../../model/errors.ts";
import { contentHash } from "../../model/hash.ts";
import type { Service } from "./compose-file.ts";
import { limitsOf } from "./container.ts";
import { type Engine, labelsOf, removeContainer, statusOf } from "./engine.ts";

export const fault = (message: string, fix?: string): UserError =>
  new UserError(message, { code: "sandbox-image", fix });

/** Like `Promise.all`, but nothing is still being made when it throws, so that all of it can be removed. */
export async function allOf<T>(work: Promise<T>[]): Promise<T[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

type Mount = Service["volumes"][number];

/** Anything that could be written to is copied, so that no attempt changes the project or sees another's changes. */
export const isShown = ({ isLocal }: Engine, { type, read_only, source = "" }: Mount): boolean =>
  type === "bind" && read_only === true && isLocal && existsSync(source);

export function hostConfigOf(engine: Engine, id: string, service: Service): Docker.HostConfig {
  const mounts = service.volumes.flatMap((mount) => {
    const { type, source, target: Target, read_only: ReadOnly } = mount;
    if (type === "tmpfs" || isShown(engine, mount)) return { Type: type, Source: source ?? "", Target, ReadOnly };
    const isCopy = type === "bind";
    if (isCopy && statSync(source ?? "", { throwIfNoEntry: false })?.isFile()) return [];
    const Source = source === undefined ? "" : `${id}-${isCopy ? contentHash(source) : source}`;
    const VolumeOptions = { Labels: labelsOf(id), NoCopy: isCopy };
    return { Type: "volume", Source, Target, ReadOnly: ReadOnly && !isCopy, VolumeOptions };
  });
  const { cpus = service.cpus, memory = service.mem_limit } = service.deploy?.resources?.limits ?? {};
  return {
    ...limitsOf({ cpus, memoryMb: memory && memory / 2 ** 20 }),
    Mounts: mounts as Docker.MountConfig,
    Tmpfs: Object.fromEntries(service.tmpfs.map((line) => line.split(/:(.*)/)).map(([path, how = ""]) => [path, how])),
    ExtraHosts: service.extra_hosts.map((line) => line.replace("=", ":")),
    CapAdd: service.cap_add,
    CapDrop: service.cap_drop,
    ShmSize: service.shm_size,
  };
}

/** The engine's own pool has room for about thirty networks. These have no route on the host, so any free range will do. */
export async function createNetwork(docker: Docker, id: string, name: string): Promise<void> {
  for (let tries = 1; ; tries++) {
    const [high = 0, low = 0] = crypto.getRandomValues(new Uint8Array(2));
    try {
      await docker.createNetwork({
        Name: `${id}-${name}`,
        Labels: labelsOf(id),
        Internal: true,
        // Otherwise the host has an address on the bridge, and all that listens on the host can be reached at it.
        Options: { "com.docker.network.bridge.inhibit_ipv4": "true" },
        IPAM: { Driver: "default", Config: [{ Subnet: `10.${192 + (high % 32)}.${low}.0/24` }] },
      });
      return;
    } catch (error) {
      if (tries === 10 || !/overlap/i.test(messageOf(error)))
        throw fault(`Could not make a network for the services: ${messageOf(error)}`);
    }
  }
}

/** Removes the sandbox's container and all that was made with it. */
export async function removeAll(docker: Docker, id: string): Promise<void> {
  const filters = { label: [`niceeval.sandbox=${id}`] };
  const unlessGone = (error: unknown): unknown => statusOf(error) === 404 || Promise.reject(error);
  const containers = await docker.listContainers({ all: true, filters });
  await allOf(containers.map(({ Id }) => removeContainer(docker.getContainer(Id))));
  const [networks, { Volumes }] = await Promise.all([
    docker.listNetworks({ filters }),
    docker.listVolumes({ filters }),
  ]);
  await allOf([
    ...networks.map(({ Id }) => docker.getNetwork(Id).remove().catch(unlessGone)),
    ...(Volumes ?? []).map(({ Name }) => docker.getVolume(Name).remove().catch(unlessGone)),
  ]);
}

import { readFileSync, readlinkSync } from "node:fs";
import type Docker from "dockerode";
import type { Machine } from "../driver.ts";
import { TOOLS_MOUNT } from "../folders.ts";
import { runAsRoot } from "../script.ts";
import { attach, createContainer, type Engine, labelsOf } from "./engine.ts";
import { envList, exec, pipeStreams } from "./exec.ts";
import { ensureImage } from "./image.ts";

const BOOT_ID = "/proc/sys/kernel/random/boot_id";
const NODE_IMAGE = { type: "image", image: "node:24-slim" } as const;

/** A container as a machine with only what setting up its network needs. `closed` says that it has no route out. */
export function machineIn(engine: Engine, container: Docker.Container, closed: boolean): Machine {
  const { docker, isLocal } = engine;
  return {
    workdir: "/",
    toolsDir: isLocal ? TOOLS_MOUNT : undefined,
    reach: closed ? "none" : undefined,
    exec: ({ root, ...command }) => exec(container, "0:0", command),
    async hostPid() {
      if (!isLocal || process.platform !== "linux") return undefined;
      const { Pid } = (await container.inspect()).State;
      try {
        const expected = `${readFileSync(BOOT_ID, "utf8")}${readlinkSync(`/proc/${Pid}/ns/net`)}\n`;
        // The engine may count processes in a virtual machine, or outside the container that niceeval runs in.
        const { stdout } = await runAsRoot(this, `cat ${BOOT_ID}; exec readlink /proc/self/ns/net`);
        return stdout.toString() === expected ? Pid : undefined;
      } catch {
        // It belongs to root, and this process does not.
        return undefined;
      }
    },
    async nodeBeside(args, command) {
      const image = await ensureImage(engine, NODE_IMAGE, { progress() {}, signal: new AbortController().signal });
      const beside = await createContainer(docker, {
        Image: image.id,
        Entrypoint: ["node"],
        Cmd: args,
        Env: envList(command.env),
        OpenStdin: true,
        StdinOnce: true,
        Labels: labelsOf(container.id),
        HostConfig: {
          AutoRemove: true,
          NetworkMode: `container:${container.id}`,
          LogConfig: { Type: "none", Config: {} },
        },
      });
      const stream = await attach(docker, beside);
      await beside.start();
      await pipeStreams(stream, command);
      return 0;
    },
  };
}

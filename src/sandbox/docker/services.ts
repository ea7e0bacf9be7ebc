// A sandbox with the other services of a Compose file beside it. Their networks lead nowhere, not even to the host: what
// they fetch goes through the sandbox's proxy.
import { existsSync, statSync } from "node:fs";
import { posix } from "node:path";
import { PassThrough } from "node:stream";
import type Docker from "dockerode";
import { messageOf, UserError } from "../../model/errors.ts";
import type { Machine, MachineRequest } from "../driver.ts";
import { proxyVariables } from "../network/variables.ts";
import { boundedOutput } from "../output.ts";
import { hostEntries, pack } from "../transfer.ts";
import { type ComposeOptions, needsOf, readCompose, type Service } from "./compose-file.ts";
import { type ContainerSettings, startContainer } from "./container.ts";
import { createContainer, demultiplex, type Engine, labelsOf } from "./engine.ts";
import { runEntrypoint } from "./entrypoint.ts";
import { envList, exec } from "./exec.ts";
import { untilHealthy } from "./health.ts";
import { ensureImage, type Image, type ImageSource } from "./image.ts";
import { allOf, createNetwork, fault, hostConfigOf, isShown } from "./service-resources.ts";

const namesOf = ({ name, hostname, container_name, networks }: Service): string[] => [
  ...new Set(
    [name, hostname ?? [], container_name ?? [], Object.values(networks).flatMap(({ aliases }) => aliases)].flat(),
  ),
];

/** The image as the service changes it. A new entrypoint drops the image's command, as in Docker. */
function imageAs(service: Service, image: Image): Image {
  return {
    ...image,
    user: service.user ?? image.user,
    workingDir: service.working_dir ?? image.workingDir,
    entrypoint: service.entrypoint ?? image.entrypoint,
    command: service.command ?? (service.entrypoint ? [] : image.command),
  };
}

export async function startWithServices(
  engine: Engine,
  usual: ImageSource,
  compose: ComposeOptions,
  settings: ContainerSettings,
  request: MachineRequest,
): Promise<Machine> {
  const { docker } = engine;
  const { id, signal } = request;
  const { main, others } = readCompose(compose);
  const services = [main, ...others];
  const networks = others.length > 0 ? [...new Set(services.flatMap((service) => Object.keys(service.networks)))] : [];
  if (engine.isPodman && networks.length > 0) {
    throw fault(
      "Podman cannot keep the services' network apart from this machine.",
      "Use Docker for Compose services.",
    );
  }
  const images = new Map(
    await Promise.all(
      services.map(
        async (one) => [one, imageAs(one, await ensureImage(engine, one.source ?? usual, request))] as const,
      ),
    ),
  );
  const imageOf = (service: Service): Image => images.get(service) as Image;
  const containerOf = (name: string): Docker.Container =>
    docker.getContainer(name === main.name ? id : `${id}-${name}`);
  await allOf(networks.map((name) => createNetwork(docker, id, name)));

  const filled = new Map<string, Promise<unknown>>();
  const endpointsOf = (service: Service): [string, Docker.EndpointSettings][] =>
    Object.entries(networks.length > 0 ? service.networks : {}).map(([name, { aliases }]) => [
      `${id}-${name}`,
      { Aliases: [...namesOf({ ...service, networks: {} }), ...aliases] },
    ]);

  /** Joins the networks after the first, and copies in what was to be mounted. */
  async function finish(service: Service, container: Docker.Container): Promise<void> {
    for (const [name, EndpointConfig] of endpointsOf(service).slice(1))
      await docker.getNetwork(name).connect({ Container: container.id, EndpointConfig });
    for (const mount of service.volumes) {
      const { source = "", target } = mount;
      if (mount.type !== "bind" || isShown(engine, mount) || !existsSync(source)) continue;
      const copy = async (): Promise<unknown> =>
        container.putArchive(await pack(hostEntries(source, target)), { path: "/" });
      await (statSync(source).isFile() ? copy() : filled.getOrInsertComputed(source, copy));
    }
  }

  const optionsOf = (service: Service): Docker.ContainerCreateOptions => {
    const [first] = endpointsOf(service);
    const shared = service.network_mode?.match(/(?<=^service:).*/)?.[0];
    const mode = shared ? `container:${containerOf(shared).id}` : first?.[0];
    return {
      ...(service.hostname && { Hostname: service.hostname }),
      ...(first && { NetworkingConfig: { EndpointsConfig: Object.fromEntries([first]) } }),
      HostConfig: { ...hostConfigOf(engine, id, service), ...(mode && { NetworkMode: mode }) },
    };
  };

  const machine = await startContainer(
    engine,
    imageOf(main),
    { ...settings, env: { ...main.env, ...settings.env } },
    request,
    {
      options: optionsOf(main),
      created: (container) => finish(main, container),
    },
  );
  const neighbours = new Map<string, string>();
  const localNames = [...new Set([...(machine.localNames ?? []), ...services.flatMap(namesOf)])];

  async function launch(service: Service, variables: Record<string, string>): Promise<void> {
    const image = imageOf(service);
    if (service === main) {
      const sleeps = /^((ba)?sh -c )?(sleep infinity|tail -f \/dev\/null)$/.test(
        main.command?.join(" ") ?? "sleep infinity",
      );
      return runEntrypoint(
        containerOf(main.name),
        image,
        sleeps ? undefined : image.command,
        variables,
        machine.workdir,
      );
    }
    const sharesMain = service.network_mode === `service:${main.name}`;
    const seesMain = !service.isolated && Object.keys(service.networks).some((name) => name in main.networks);
    const proxy = sharesMain || seesMain ? proxyVariables(sharesMain ? "127.0.0.1" : main.name, localNames) : {};
    const options = optionsOf(service);
    const container = await createContainer(docker, {
      ...options,
      name: containerOf(service.name).id,
      Image: image.id,
      Entrypoint: service.entrypoint?.length === 0 ? [""] : image.entrypoint,
      Cmd: image.command,
      User: image.user,
      WorkingDir: image.workingDir,
      Env: envList({ ...proxy, ...service.env }),
      Tty: service.tty,
      OpenStdin: service.stdin_open,
      Healthcheck: { Test: ["NONE"] },
      Labels: labelsOf(id),
      HostConfig: {
        NetworkMode: "none",
        ...options.HostConfig,
        Init: service.init,
        // One that always restarts would come back with the engine, long after a crash.
        RestartPolicy: { Name: (service.restart ?? "no") === "no" ? "no" : "on-failure" },
        LogConfig: { Type: "json-file", Config: { "max-size": "1m" } },
      },
    });
    await finish(service, container);
    await container.start();
  }

  /** Throws unless the service ends well, if others wait for that, or else is running and healthy. */
  async function settle(service: Service): Promise<void> {
    const container = containerOf(service.name);
    const isJob = services.some(
      (other) => other.depends_on[service.name]?.condition === "service_completed_successfully",
    );
    if (isJob) await container.wait({ abortSignal: signal });
    // The sandbox's own image may have a check for a command that is not run here.
    const image = service === main ? { ...imageOf(main), healthcheck: undefined } : imageOf(service);
    const sick = isJob ? undefined : await untilHealthy(container, service, image, signal);
    const { State, NetworkSettings } = await container.inspect();
    if (sick || (!State.Running && State.ExitCode !== 0)) {
      const why = State.Running ? sick : `it exited with code ${State.ExitCode}.`;
      throw new Error(`${why}\n${service === main ? "" : await logOf(container, service)}`.trim());
    }
    const shared = Object.keys(service.networks).find((name) => name in main.networks);
    const address = NetworkSettings.Networks[`${id}-${shared}`]?.IPAddress;
    if (address) for (const name of namesOf(service)) neighbours.set(name, address);
  }

  async function start(variables: Record<string, string>): Promise<void> {
    const started = new Map<Service, Promise<void>>();
    const settled = new Map<Service, Promise<void>>();
    const blame = (service: Service) => (error: unknown) => {
      signal.throwIfAborted();
      throw error instanceof UserError
        ? error
        : fault(`The service ${service.name} did not come up: ${messageOf(error)}`);
    };
    const waitFor = (service: Service, name: string): Promise<void> => {
      const needed = services.find((other) => other.name === name) as Service;
      return (service.depends_on[name]?.condition ?? "service_started") === "service_started"
        ? up(needed)
        : ready(needed);
    };
    const up = (service: Service): Promise<void> =>
      started.getOrInsertComputed(service, () =>
        allOf(needsOf(service).map((name) => waitFor(service, name)))
          .then(() => launch(service, variables))
          .catch(blame(service)),
      );
    const ready = (service: Service): Promise<void> =>
      settled.getOrInsertComputed(service, () =>
        up(service)
          .then(() => settle(service))
          .catch(blame(service)),
      );
    await allOf(services.map(ready));
  }

  const stopMain = machine.stop;
  return Object.assign(machine, {
    localNames,
    offline: main.isolated,
    snapshotFolders: undefined,
    neighbours: networks.length > 0 ? neighbours : undefined,
    start,
    service(name: string): Machine | undefined {
      const service = others.find((other) => other.name === name);
      if (!service) return name === main.name ? machine : undefined;
      return {
        workdir: posix.resolve("/", imageOf(service).workingDir),
        exec: ({ root, user = "", ...command }) => exec(containerOf(name), root ? "0:0" : user, command),
      };
    },
    async stop() {
      const kept = request.keepable ? others : [];
      await Promise.all([
        stopMain?.(),
        ...kept.map(({ name }) =>
          containerOf(name)
            .kill()
            .catch(() => {}),
        ),
      ]);
    },
  });
}

async function logOf(container: Docker.Container, { tty }: Service): Promise<string> {
  const bytes = Buffer.from(await container.logs({ stdout: true, stderr: true, tail: 30 }));
  const output = boundedOutput(3000);
  if (tty) output.add(bytes);
  else await demultiplex(new PassThrough().end(bytes), () => ({ onStdout: output.add, onStderr: output.add }));
  return output.text();
}

import type Docker from "dockerode";
import { UserError } from "../../model/errors.ts";
import { contentHash, type Ingredients } from "../../model/hash.ts";
import type { Address, Driver } from "../driver.ts";
import type { ComposeOptions } from "./compose-file.ts";
import { type ContainerSettings, startContainer } from "./container.ts";
import { currentEndpoint } from "./endpoint.ts";
import { type Engine, engineAt, removeContainer } from "./engine.ts";
import { ensureImage, type ImageRequest, type ImageSource, versionOf } from "./image.ts";

export interface DockerSettings extends ContainerSettings {
  source(environment: string | undefined): ImageSource;
  compose?: ComposeOptions;
}

/** What results depend on. A fault of one task's own is left for its attempts to meet, so that other tasks still run. */
export async function imageIngredients(
  source: ImageSource,
  compose: ComposeOptions | undefined,
  request: ImageRequest,
): Promise<Ingredients> {
  const engine = (): Promise<Engine> => engineAt(currentEndpoint());
  if (!request.dry) await engine();
  try {
    const file = compose && (await import("./compose-file.ts")).readCompose(compose);
    const version = (of: ImageSource | undefined): Promise<string> => versionOf(engine, of ?? source, request);
    const [own, ...others] = await Promise.all([
      version(file?.main.source),
      ...(file?.others ?? []).map((service) => version(service.source)),
    ]);
    return { "sandbox image": own, ...(file && { "sandbox services": contentHash([file.hash(), ...others].join()) }) };
  } catch (error) {
    if (!(error instanceof UserError) || error.code !== "sandbox-image") throw error;
    // Nothing may be reused for an image that is not known.
    return { "sandbox image": `unknown ${crypto.randomUUID()}` };
  }
}

export function dockerDriver(settings: DockerSettings): Driver {
  const endpoint = currentEndpoint();
  const { compose } = settings;
  return {
    ...driverAt({ driver: "docker", ...endpoint, ...(compose && { services: "yes" }) }),
    keepsSpare: true,
    async fetchImages(request) {
      const engine = await engineAt(endpoint);
      const file = compose && (await import("./compose-file.ts")).readCompose(compose);
      const sources = [file?.main, ...(file?.others ?? [])].map(
        (one) => one?.source ?? settings.source(request.environment),
      );
      await Promise.all(sources.map((source) => ensureImage(engine, source, request)));
    },
    async create(request) {
      const engine = await engineAt(endpoint);
      const source = settings.source(request.environment);
      if (compose) return (await import("./services.ts")).startWithServices(engine, source, compose, settings, request);
      return startContainer(engine, await ensureImage(engine, source, request), settings, request);
    },
  };
}

export function driverAt(address: Address): Omit<Driver, "create"> {
  const engine = (): Promise<Engine> => engineAt({ host: address.host ?? "", certificates: address.certificates });
  return {
    address,
    async destroy(id) {
      const docker: Docker = (await engine()).docker;
      if (address.services) await (await import("./service-resources.ts")).removeAll(docker, id);
      else await removeContainer(docker.getContainer(id));
    },
    enter: async (id, argv, networks) => (await import("./enter.ts")).enter(await engine(), id, argv, networks),
  };
}

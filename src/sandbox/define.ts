import * as z from "zod";
import { callable, parse, strict } from "../model/parse.ts";
import type { CreateRequest, SandboxHandle } from "./driver.ts";
import { providerOf, type SandboxProvider } from "./provider.ts";

export interface SandboxDefinition {
  name: string;
  /** Starts one sandbox. */
  create(request: CreateRequest): SandboxHandle | Promise<SandboxHandle>;
  /** Removes a sandbox, even from another process after a crash. One that is already gone must be no error. */
  destroy?(sandboxId: string): unknown;
}

const definitionSchema = strict({ name: z.string().min(1), create: callable, destroy: callable.optional() });
const handleSchema = z.object({
  sandboxId: z.string().min(1).optional(),
  workdir: z.string().regex(/^\/.*[^/]$/, "expected an absolute path below /, with no slash at its end"),
  exec: callable,
  files: z.object({ upload: callable, download: callable }).optional(),
  snapshotFolders: z.array(z.string().startsWith("/")).min(1).optional(),
  stop: callable.optional(),
});

/**
 * Makes a provider from a way to start a sandbox and run a program in it. Try it with `checkSandbox`.
 *
 * @example
 * export const vm = defineSandbox({
 *   name: "vm",
 *   async create({ id }) {
 *     const machine = await cloud.start({ name: id });
 *     return { workdir: "/home/user/work", exec: (request) => machine.run(request) };
 *   },
 *   destroy: (id) => cloud.remove(id),
 * });
 */
export function defineSandbox(definition: SandboxDefinition): SandboxProvider {
  parse(definitionSchema, definition, "defineSandbox");
  const { name } = definition;
  return providerOf({
    name,
    options: {},
    networks: {},
    cannotEnforce: ({ own, experiment }) =>
      (own ?? experiment) === undefined
        ? undefined
        : "has a network of its own making, so no `network` can be laid on it",
    ingredients: async () => ({}),
    driver: async () => ({
      address: { driver: definition.destroy ? "project" : "none" },
      destroy: (sandboxId) => definition.destroy?.(sandboxId),
      async create({ id, environment, signal, progress }) {
        const handle = await definition.create({ id, environment, signal, progress });
        const { sandboxId, workdir, snapshotFolders } = parse(
          handleSchema,
          handle,
          `What create() of the sandbox "${name}" returned`,
        );
        // Called on the handle, which may be an instance of a class.
        const exec: SandboxHandle["exec"] = async (request) => handle.exec(request);
        return { sandboxId, workdir, snapshotFolders, files: handle.files, exec, stop: () => handle.stop?.() };
      },
    }),
  });
}

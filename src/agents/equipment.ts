// What a task gives to whichever agent takes it on, as a Harbor task does.
import type { Sandbox } from "../sandbox/sandbox.ts";
import type { McpServer } from "./coding/options.ts";

export interface TaskEquipment {
  /** Their URLs are addresses inside the sandbox. */
  mcpServers: McpServer[];
  /** A folder inside the sandbox, each of whose children is a skill. */
  skillsDir?: string;
}

const offered = new WeakMap<Sandbox, TaskEquipment>();
const taken = new WeakSet<Sandbox>();

export function equip(sandbox: Sandbox, equipment: TaskEquipment): void {
  offered.set(sandbox, equipment);
}

/**
 * The MCP servers and skills that the task wants its agent to have. A task that has some is an error unless its agent asks.
 *
 * @example
 * const { mcpServers, skillsDir } = taskEquipment(ctx.sandbox);
 */
export function taskEquipment(sandbox: Sandbox): TaskEquipment {
  taken.add(sandbox);
  return offered.get(sandbox) ?? { mcpServers: [] };
}

export function isEquipmentTaken(sandbox: Sandbox): boolean {
  return taken.has(sandbox);
}

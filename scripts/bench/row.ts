import type { Line } from "./goals.ts";
import type { PeerName } from "./peers.ts";

export interface Row {
  name: string;
  /** The peers that must be installed for it. */
  peers?: "all" | PeerName[];
  /** Fetches whatever else it needs, while there is still a network. */
  install?(): Promise<void>;
  /** Names a component that it needs and this machine lacks. */
  missing?(): string | undefined;
  /** Throws if the work was not done right. */
  run(): Promise<Line[]>;
}

import type { Duplex } from "node:stream";

export interface Listener {
  port: number;
  close(): void;
}

/** A sandbox's own ports, as the host can use them. Every connection in or out of its network goes through this. */
export interface Loopback {
  /** Listens inside on an IPv4 address. Port 0 takes a free one. */
  listen(address: string, port: number, onConnection: (socket: Duplex) => void): Promise<Listener>;
  /** Connects from inside to an IPv4 address. A refusal is an error on the stream. */
  connect(address: string, port: number): Duplex;
  /**
   * The ports that refused a connection inside since the last call, and that the host listens on: a program probably meant
   * to reach the host's. A relay cannot see these.
   */
  takeRefusedHostPorts?(): number[];
  close(): void;
}

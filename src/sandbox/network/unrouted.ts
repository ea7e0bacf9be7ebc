// A program that ignores the proxy finds no route out of its sandbox, and never reaches niceeval. The kernel counts such
// failures for each network namespace, so the attempt can still say why that program had no network.
import type { DiagnosticInput } from "../../model/hooks.ts";
import { withDeadline } from "../../platform/deadline.ts";
import { plural } from "../../text/format.ts";
import type { Machine } from "../driver.ts";
import { readProcFile } from "../proc-files.ts";
import { PROXY_PORT } from "./variables.ts";

const READ_LIMIT_MS = 5000;

/** One counter of /proc/net/snmp, where each protocol has a line of names and then a line of values. */
function counterIn(snmp: string, protocol: string, name: string): number {
  const [names = [], values = []] = snmp
    .split("\n")
    .filter((line) => line.startsWith(`${protocol}: `))
    .map((line) => line.split(" "));
  return Number(values[names.indexOf(name)]) || 0;
}

/** Gives a function that reports what had no route since it was last called. That function never rejects. */
export function watchUnrouted(machine: Machine): () => Promise<DiagnosticInput[]> {
  let reported = 0;
  return async () => {
    if (machine.reach !== "none") return [];
    const read = readProcFile(machine, "1/net/snmp").catch(() => "");
    const snmp = await withDeadline(read, READ_LIMIT_MS, () => "");
    // Where the host's resolver is on its loopback, as systemd's is, a lookup fails at a closed UDP port instead.
    const count = counterIn(snmp, "Ip", "OutNoRoutes") + counterIn(snmp, "Udp", "NoPorts") - reported;
    if (count <= 0) return [];
    reported += count;
    const message =
      `Programs in the sandbox failed ${plural(count, "time")} to use the network without its proxy, as DNS lookups, ssh, ping and UDP do. ` +
      `Give such a program the HTTP proxy 127.0.0.1:${PROXY_PORT}, or use network: "host". See: niceeval docs sandbox-networks`;
    return [{ code: "network-unrouted", level: "info", message, data: { count } }];
  };
}

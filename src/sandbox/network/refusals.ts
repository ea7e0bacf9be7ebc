import type { DiagnosticInput } from "../../model/hooks.ts";
import type { Destination } from "./policy.ts";
import { listsOf, type Networks, ruleOf, withPort } from "./setting.ts";

/** A scan of ports must not fill the store. */
const MAX_DESTINATIONS = 50;

/** The settings to write so that `destination` is allowed too. `lacks` tells the lists that refuse it. */
export function remedy(
  destination: Destination,
  networks: Networks,
  lacks: (list: readonly string[]) => boolean,
): string {
  const entry = withPort(destination.host, destination.port);
  if (!ruleOf(entry)) return 'network: "host"';
  const written = (list: readonly string[]): string =>
    `network: { allow: [${[...list, entry].map((text) => JSON.stringify(text)).join(", ")}] }`;
  const { own, experiment } = networks;
  if (experiment === undefined) return written(listsOf(networks)[0] ?? []);
  const places = [
    [own, "eval"],
    [experiment, "experiment"],
  ] as const;
  return places
    .flatMap(([setting, place]) =>
      (setting === undefined ? [] : listsOf({ own: setting }))
        .filter(lacks)
        .map((list) => `${written(list)} in the ${place}'s sandbox`),
    )
    .join(", and ");
}

export interface Refusals {
  /** Gives what the refused program is told. */
  add(destination: Destination, setting: string): string;
  /** Those since the last call. */
  take(): DiagnosticInput[];
}

export function refusals(): Refusals {
  const seen = new Map<string, Destination & { setting: string; count: number }>();
  let unlisted = 0;
  const told = (name: string, setting: string): string =>
    `The sandbox was refused a connection to ${name}. To allow it: ${setting}`;
  return {
    add({ host, port }, setting) {
      const name = withPort(host.slice(0, 255), port);
      if (seen.size >= MAX_DESTINATIONS && !seen.has(name)) unlisted++;
      else seen.getOrInsert(name, { host: host.slice(0, 255), port, setting, count: 0 }).count++;
      return told(name, setting);
    },
    take() {
      const about = { code: "network-refused", level: "info" } as const;
      const taken: DiagnosticInput[] = [...seen].map(([name, data]) => ({
        ...about,
        message: told(name, data.setting),
        data,
      }));
      if (unlisted > 0) taken.push({ ...about, message: `${unlisted} more connections were refused.` });
      seen.clear();
      unlisted = 0;
      return taken;
    },
  };
}

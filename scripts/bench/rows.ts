import { refuse, selectors } from "./options.ts";
import type { Row } from "./row.ts";
import { adapters } from "./rows/adapters.ts";
import { commands } from "./rows/commands.ts";
import { gateway } from "./rows/gateway.ts";
import { harborRow } from "./rows/harbor.ts";
import { inputs } from "./rows/inputs.ts";
import { peers } from "./rows/peers.ts";
import { pin } from "./rows/pin.ts";
import { queue } from "./rows/queue.ts";
import { sandboxes } from "./rows/sandboxes.ts";
import { scale } from "./rows/scale.ts";
import { soak } from "./rows/soak.ts";
import { viewer } from "./rows/viewer.ts";

/** This one runs the source in this process, which is kept small for the other rows. */
const otlp: Row = { name: "otlp", run: async () => (await import("./rows/otlp.ts")).ingest() };

const GROUPS: Record<string, Row[]> = {
  peers,
  adapters,
  gateway,
  scale,
  reuse: [pin],
  sandboxes: [...sandboxes, harborRow],
  tracing: [otlp],
  queue,
  commands,
  viewer,
  inputs,
  faults: [soak],
};

export const rowNames = (): string =>
  Object.entries(GROUPS)
    .map(([group, rows]) => `${group}: ${rows.map(({ name }) => name).join(" ")}`)
    .join("\n");

export function chosenRows(): Row[] {
  const all = Object.values(GROUPS).flat();
  if (selectors.length === 0) return all;
  const chosen = selectors.flatMap((word) => {
    const rows = Object.hasOwn(GROUPS, word) ? GROUPS[word] : all.filter(({ name }) => name === word);
    return rows?.length ? rows : refuse(`There is no row or group named ${word}. There are:\n${rowNames()}`);
  });
  return [...new Set(chosen)];
}

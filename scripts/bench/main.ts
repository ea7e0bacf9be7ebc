// Does all that needs the network, then measures in a network namespace that has only loopback.
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compile } from "../compile.ts";
import { given, options, USAGE } from "./options.ts";
import { chosenPeers, installPeer } from "./peers.ts";
import { chosenRows, rowNames } from "./rows.ts";

if (options.help) {
  console.log(`${USAGE}\n\n${rowNames()}`);
  process.exit(0);
}

const rows = chosenRows();
for (const peer of chosenPeers()) {
  if (rows.some(({ peers }) => peers === "all" || peers?.includes(peer))) await installPeer(peer);
}
for (const row of rows) await row.install?.();

const folder = options.keep ? given(options.keep) : mkdtempSync(join(tmpdir(), "bench-"));
mkdirSync(folder, { recursive: true });
try {
  const binary = options.binary ? given(options.binary) : join(folder, "niceeval");
  if (!options.binary) await compile(binary);
  const isRoot = process.getuid?.() === 0;
  const isolated = ["unshare", "--net", ...(isRoot ? [] : ["--map-root-user"])];
  const loopback = ["sh", "-c", 'PATH="$PATH:/usr/sbin" ip link set lo up && exec "$@"', "sh"];
  const report = [process.execPath, join(import.meta.dir, "report.ts"), ...process.argv.slice(2)];
  // Ctrl-C reaches the child too, and the folder is removed once that has gone.
  process.on("SIGINT", () => {});
  process.exitCode = await Bun.spawn([...isolated, ...loopback, ...report], {
    env: {
      PATH: process.env.PATH,
      TMPDIR: folder,
      NICEEVAL_TEST_BINARY: binary,
      BENCH_CALLED_FROM: given(""),
      BENCH_ROOT: isRoot ? "1" : "",
    },
    stdio: ["ignore", "inherit", "inherit"],
  }).exited;
} finally {
  if (!options.keep) rmSync(folder, { recursive: true, force: true });
}

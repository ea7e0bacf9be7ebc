import type { Command } from "commander";
import { count } from "../model/exp-flags.ts";
import { loadEnvFile } from "../project/env-file.ts";
import { requireProjectRoot } from "../project/root.ts";
import { harmless } from "../report/text.ts";
import { mask } from "../secrets/mask.ts";
import { stopOnSignals } from "./signals.ts";

export function declare(command: Command): void {
  command
    .requiredOption("--queue <url>", "the Redis or Valkey server, as redis://… or rediss://…")
    .option("--max-concurrency <n>", "attempts at once", "4")
    .action(async ({ queue, maxConcurrency }: { queue: string; maxConcurrency: string }) => {
      const log = (text: string): void => console.log(harmless(mask(text)));
      const root = requireProjectRoot();
      loadEnvFile(root);
      const concurrency = count(maxConcurrency, "--max-concurrency");
      const stop = stopOnSignals(() => log("Finishing the attempts in hand. Signal again to leave at once."));
      await (await import("../runner/queue/worker.ts")).serve({ root, url: queue, concurrency, stop, log });
      process.exit(stop.hurry.aborted ? 130 : 0);
    });
}

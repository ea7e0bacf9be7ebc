import { mkdirSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Command } from "commander";
import { openAttempt } from "../analysis/attempt/open.ts";
import { shellWord } from "../analysis/shell-word.ts";
import { readLog } from "../attempt/logged/read.ts";
import { UserError } from "../model/errors.ts";
import { loadEnvFile } from "../project/env-file.ts";
import { FORMATS } from "../project/loaders/formats.ts";
import { readFile } from "../project/loaders/read-file.ts";
import { requireProjectRoot } from "../project/root.ts";
import { harmless } from "../report/text.ts";
import { mask, registerEnvSecrets } from "../secrets/mask.ts";
import { readStore } from "../store/db/store.ts";
import { type Exchange, evalSource } from "./add/eval-source.ts";

export function declare(command: Command): void {
  command
    .argument("[id]", "the new eval's id, such as billing/late-refund (default: added/ and the source's name)")
    .requiredOption("--from <source>", "an attempt's @locator, or a JSON or JSON Lines file of messages")
    .action((id: string | undefined, { from }: { from: string }) => add(from, id));
}

async function exchangesIn(root: string, from: string): Promise<Exchange[]> {
  if (from.startsWith("@")) return openAttempt(readStore(root), from).read("turns").value ?? [];
  const format = /\.(jsonl|ndjson)(\.gz)?$/i.test(from) ? FORMATS.jsonl : FORMATS.json;
  const { value } = await readFile(format, resolve(from), {});
  // Where the agent spoke first there is nothing to send.
  return readLog(value, "add").flatMap(({ text, events }) => (text ? { session: 0, input: { text }, events } : []));
}

async function add(
  from: string,
  id = `added/${basename(from)
    .replace(/\..*/, "")
    .replace(/[^\w-]+/g, "-")
    .replace(/^[-_]+/, "")}`,
): Promise<void> {
  if (!/^[\p{L}\p{N}][\p{L}\p{N}_-]*(\/[\p{L}\p{N}][\p{L}\p{N}_-]*)*$/u.test(id)) {
    throw new UserError(`"${id}" cannot be an eval's id.`, {
      fix: `Give one of letters, digits, - and /, as in: niceeval add billing/late-refund --from ${shellWord(from)}`,
    });
  }
  const root = requireProjectRoot();
  loadEnvFile(root);
  registerEnvSecrets(process.env);
  const exchanges = await exchangesIn(root, from);
  if (exchanges.length === 0)
    throw new UserError(`${from} holds no message from a user, so there is nothing to repeat.`);

  const file = `evals/${id}.eval.ts`;
  const source = mask(evalSource(basename(from), exchanges));
  mkdirSync(dirname(join(root, file)), { recursive: true });
  try {
    writeFileSync(join(root, file), source, { flag: "wx" });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    throw new UserError(`${file} exists already.`, {
      fix: `Give another id: niceeval add ${id}-2 --from ${shellWord(from)}`,
    });
  }
  const sent = exchanges.flatMap(({ input }) => input.files?.map(({ filename }) => filename) ?? []);
  const lines = [
    `created  ${file}`,
    ...(sent.length > 0 ? [`Put the files that it sends beside it: ${sent.join(", ")}`] : []),
    ...(source.includes("[secret:")
      ? ["A secret was masked. Replace each [secret:…] with a value from the environment."]
      : []),
    `Check its assertions, then run it: niceeval exp --all ${id}`,
  ];
  console.log(harmless(lines.join("\n")));
}

import { niceeval } from "../../../test/support/project.ts";
import { redisServer, startRedis } from "../../../test/support/redis.ts";
import { launch } from "../command.ts";
import { count, faster, note } from "../goals.ts";
import { type Contender, measure } from "../measure.ts";
import { options } from "../options.ts";
import { echoProject, experimentOf, type Files, fresh, passed, range } from "../projects.ts";
import type { Row } from "../row.ts";
import { slowEcho } from "./peers.ts";

interface Fleet {
  workers: number;
  /** Attempts at once in each worker. */
  each: number;
  cases: number;
  files?: Files;
}

/** `exp --queue` with a server and workers of its own, which are ready before the time starts. */
async function queued(stack: AsyncDisposableStack, { workers, each, cases, files }: Fleet): Promise<Contender> {
  const { url } = stack.use(await startRedis());
  const root = echoProject(`queue-${workers}x${each}`, cases, files);
  const argv = [...niceeval, "worker", "--queue", url, "--max-concurrency", `${each}`];
  for (const _ of range(workers)) stack.use(await launch({ argv, cwd: root }, /at a time/));
  const args = ["--queue", url, "--max-concurrency", `${workers * each * 2}`];
  return fresh(`${workers} worker${workers > 1 ? "s" : ""}`, root, passed(cases), args);
}

const missing = (): string | undefined => (redisServer ? undefined : "Redis");

export const queue: Row[] = [
  {
    name: "workers",
    missing,
    async run() {
      await using stack = new AsyncDisposableStack();
      const { url } = stack.use(slowEcho(500));
      const files = { "experiments/local.ts": experimentOf(`a.httpAgent({ url: "${url}" })`) };
      const work = { each: 4, cases: options.quick ? 32 : 128, files };
      const [four, one] = await measure([
        await queued(stack, { ...work, workers: 4 }),
        await queued(stack, { ...work, workers: 1 }),
      ]);
      return [faster(`${work.cases} queued attempts of 500 ms, 4 at once in each worker`, 3.6, four, [one])];
    },
  },
  {
    name: "intake",
    missing,
    async run() {
      await using stack = new AsyncDisposableStack();
      const cases = options.quick ? 1000 : 10_000;
      const [all] = await measure([await queued(stack, { workers: 2, each: 128, cases })]);
      const line = note(`${count(cases)} echo cases through one \`exp --queue\`, all on this machine`, all);
      return [{ ...line, ratio: `${count((cases / all.ms) * 1000)} a second` }];
    },
  },
];

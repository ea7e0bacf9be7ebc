import { hostname } from "node:os";
import { type Job as Delivery, Worker } from "bullmq";
import { messageOf } from "../../model/errors.ts";
import { aborted, withDeadline } from "../../platform/deadline.ts";
import { unseal } from "../../protocol/sealed.ts";
import type { Stop } from "../schedule/drive.ts";
import { announceWorker, connect, withdrawWorker } from "./connection.ts";
import { ATTEMPTS, Order, POLL_MS, PREFIX, type Reply, SILENCE_MS, type State, stateOf } from "./wire.ts";
import { type Ending, openSession, type WorkerSession } from "./worker-session.ts";

export interface WorkerSettings {
  root: string;
  url: string;
  concurrency: number;
  stop: Stop;
  log(text: string): void;
}

/** BullMQ moves a job once its lock has run out and two checks have seen that: within about 7 s in all. */
const LOCK = { lockDuration: 4000, lockRenewTime: 1000, stalledInterval: 1000, maxStalledCount: 100 };
/** After a refusal this worker stands back, so that another gets the job. */
const STAND_BACK_MS = 250;

/** Runs attempts from the queue until it is told to stop. It then finishes those that it holds. */
export async function serve({ root, url, concurrency, stop, log }: WorkerSettings): Promise<void> {
  const { redis, name } = await connect(url, log);
  const id = `${hostname()}:${process.pid}`;
  const sessions = new Map<string, { session: WorkerSession; missed: number }>();
  const endings = new Set<Promise<void>>();
  let offered = concurrency;
  let stopped = false;

  const readState = (invocationId: string): Promise<State | null> =>
    redis.get(stateOf(invocationId)) as Promise<State | null>;

  function end(invocationId: string, why: Ending): void {
    const ending = sessions.get(invocationId)?.session.end(why);
    sessions.delete(invocationId);
    if (!ending) return;
    endings.add(ending);
    ending.catch((error) => log(messageOf(error))).finally(() => endings.delete(ending));
  }

  async function handle({ data, stalledCounter }: Delivery): Promise<void> {
    const order = Order.parse(data);
    const { invocationId, job } = order;
    // What a dead or finished invocation left behind is dropped unpaid.
    if (!sessions.has(invocationId) && (await readState(invocationId)) !== "live") return;
    const entry = sessions.get(invocationId) ?? { session: openSession(root, redis, id, order, log), missed: 0 };
    sessions.set(invocationId, entry);
    const reply = await entry.session.take(job, stalledCounter);
    log(`${wordFor(reply)} ${job.experimentId} ${job.evalId}`);
    if (reply.type === "refused") await Bun.sleep(STAND_BACK_MS);
  }

  async function poll(): Promise<void> {
    await announceWorker(redis, id, offered);
    for (const [invocationId, entry] of sessions) {
      const state = await readState(invocationId);
      // A server that has just restarted may not have heard from `exp` again yet.
      entry.missed = state === null ? entry.missed + 1 : 0;
      if (state === "closing" || state === "cancelled") end(invocationId, state);
      else if (entry.missed * POLL_MS > SILENCE_MS) end(invocationId, "abandoned");
    }
  }

  const polling = (async () => {
    for (; !stopped; await Bun.sleep(POLL_MS)) await poll().catch(() => {});
  })();
  const worker = new Worker(ATTEMPTS, handle, { connection: redis, prefix: PREFIX, concurrency, ...LOCK });
  worker.on("error", () => {}).on("failed", (_, error) => log(`A job was dropped: ${messageOf(error)}`));
  log(`Worker ${id} takes ${concurrency} at a time from ${name}`);

  async function drain(): Promise<void> {
    offered = 0;
    withdrawWorker(redis, id, concurrency).catch(() => {});
    await worker.close(redis.status !== "ready" && sessions.size === 0);
    for (const invocationId of sessions.keys()) end(invocationId, "closing");
    await Promise.allSettled(endings);
    stopped = true;
    await withDeadline(
      polling.then(() => withdrawWorker(redis, id, 0)),
      1000,
    );
  }

  await aborted(stop.interrupt);
  await Promise.race([drain(), aborted(stop.hurry)]);
}

function wordFor(reply: Reply): string {
  if (reply.type !== "attempt") return reply.type;
  return reply.event.type === "finished" ? unseal(reply.event).result.verdict : "errored";
}

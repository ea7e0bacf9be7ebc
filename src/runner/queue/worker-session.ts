// A worker's part in one invocation: the project as loaded for it, in the same pool of executors that a local run has.
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { describeError, messageOf, UserError } from "../../model/errors.ts";
import { sharedPart, splitFingerprint } from "../../model/fingerprint.ts";
import { loadEnvFile } from "../../project/env-file.ts";
import type { Job } from "../../protocol/messages.ts";
import { mask } from "../../secrets/mask.ts";
import { compareCheckout } from "../plan/checkouts.ts";
import { plannedEvals } from "../plan/plan.ts";
import { LOAD_TIMEOUT_MS, loadInExecutor } from "../pool/load.ts";
import { startPool } from "../pool/pool.ts";
import type { TransportEvent } from "../pool/transport.ts";
import { callInvocation } from "./calls.ts";
import { type Order, PREFIX, type Replies, type Reply, repliesOf } from "./wire.ts";

/** Only `closing` waits for late spans. An `abandoned` invocation is dead, so there is no one left to tell. */
export type Ending = "closing" | "cancelled" | "abandoned";

export interface WorkerSession {
  /** Runs a job, or refuses it. It settles once the reply is on the server. `losses` counts the workers that died with it. */
  take(job: Job, losses: number): Promise<Reply>;
  /** Stops what is in flight, and tears down. */
  end(why: Ending): Promise<void>;
}

/** The server takes no value over 512 MiB, and escaping may double a text. */
const MOST_IN_BATCH = 32 * 2 ** 20;

function inBatches(replies: Reply[]): Reply[][] {
  let size = 0;
  const batchOf = (reply: Reply): number => {
    size += "event" in reply ? reply.event.json.length : 0;
    return Math.floor(size / MOST_IN_BATCH);
  };
  return [...Map.groupBy(replies, batchOf).values()];
}

export function openSession(
  root: string,
  redis: Redis,
  worker: string,
  { invocationId, selection, options, checkouts }: Order,
  log: (text: string) => void,
): WorkerSession {
  const queue = new Queue<Replies>(repliesOf(invocationId), { connection: redis, prefix: PREFIX }).on(
    "error",
    () => {},
  );
  const inFlight = new Map<number, PromiseWithResolvers<Reply>>();
  const budgeted = new Set<string>();
  const cancelled = new AbortController();
  let outbox: Reply[] = [];
  let sent: Promise<void> = Promise.resolve();
  let heard = true;

  /** Replies go in order, and those that gather during one write share the next. */
  function send(reply: Reply): Promise<void> {
    if (outbox.push(reply) > 1) return sent;
    sent = sent.then(async () => {
      const opts = { removeOnComplete: true, removeOnFail: true };
      const batches = inBatches(outbox).map((replies) => ({ name: "replies", data: { worker, replies }, opts }));
      outbox = [];
      while (heard) {
        try {
          await queue.addBulk(batches);
          return;
        } catch (error) {
          log(`A result could not be sent, and will be tried again: ${messageOf(error)}`);
          await Bun.sleep(1000);
        }
      }
    });
    return sent;
  }

  const invocation = callInvocation(redis, invocationId, worker, send);

  /** A job's last event is its reply. */
  function passOn(event: TransportEvent): void {
    if (event.type === "print") log(event.text);
    else if (event.type === "returned")
      for (const locator of event.locators) settle(locator, { type: "returned", locator });
    else if (event.type === "attempt" && (event.event.type === "finished" || event.event.type === "lost"))
      settle(event.locator, event);
    else if (event.type !== "caught-up") void send(event);
  }

  function settle(locator: number, reply: Reply): void {
    void send(reply).then(() => inFlight.get(locator)?.resolve(reply));
  }

  const loading = (async () => {
    const since = Date.now();
    loadEnvFile(root);
    const request = {
      selection,
      options,
      pair: true,
      timeoutMs: LOAD_TIMEOUT_MS,
    };
    const loaded = await loadInExecutor(root, request, {}, cancelled.signal);
    const { catalog } = loaded;
    const fingerprints = new Map(
      catalog.experiments.map((experiment) => [
        experiment.id,
        new Map(plannedEvals(catalog, experiment, {}).map(({ entry, fingerprint }) => [entry.id, fingerprint])),
      ]),
    );
    const upstream = { emit: passOn, ask: invocation.ask, isBudgeted: (id: string) => budgeted.has(id) };
    try {
      const checkout = await compareCheckout(root, catalog, checkouts, since);
      return { catalog, fingerprints, checkout, pool: await startPool(root, loaded, upstream) };
    } catch (error) {
      loaded.close();
      throw error;
    }
  })();

  /** Gives the reply, unless the job has gone to the pool. */
  async function start(job: Job, losses: number): Promise<Reply | undefined> {
    const { locator, experimentId, evalId } = job;
    // Whether it is worth another try, and can be afforded, is for `exp` to say.
    if (losses > 0) return { type: "orphaned", locator };
    const loaded = await loading.catch((error) =>
      error instanceof UserError ? describeError(error) : messageOf(error),
    );
    if (cancelled.signal.aborted) return { type: "returned", locator };
    if (typeof loaded === "string") return { type: "refused", locator, ingredients: {}, why: mask(loaded) };

    const { catalog, fingerprints, pool } = loaded;
    const fingerprint = fingerprints.get(experimentId)?.get(evalId);
    if (fingerprint === undefined || sharedPart(fingerprint) !== sharedPart(job.fingerprint)) {
      const parts = Object.values(splitFingerprint(fingerprint ?? ""));
      const ingredients = Object.fromEntries(
        Object.entries(catalog.ingredients).filter(([hash]) => parts.includes(hash)),
      );
      return {
        type: "refused",
        locator,
        fingerprint,
        ingredients,
        why: fingerprint ? undefined : `its checkout has no eval ${evalId}`,
      };
    }
    const why = loaded.checkout.difference(experimentId);
    if (why) return { type: "refused", locator, ingredients: {}, why };
    if (job.budgeted) budgeted.add(experimentId);
    pool.run([job]);
    return undefined;
  }

  // So that `exp` waits for this worker's teardown from now on.
  void send({ type: "joined" });

  return {
    async take(job, losses) {
      // After an outage the server may hand out again a job that is still running here.
      const running = inFlight.get(job.locator);
      if (running) return running.promise;
      const outcome = Promise.withResolvers<Reply>();
      inFlight.set(job.locator, outcome);
      const refusal = await start(job, losses);
      if (refusal) settle(job.locator, refusal);
      const reply = await outcome.promise;
      inFlight.delete(job.locator);
      return reply;
    },

    async end(why) {
      heard = why !== "abandoned";
      cancelled.abort();
      const { pool, catalog, checkout } = (await loading.catch(() => undefined)) ?? {};
      // Whatever still runs at the close is a slot that another worker has filled.
      if (why !== "closing" || [...inFlight.values()].some(({ promise }) => Bun.peek.status(promise) === "pending"))
        pool?.cancel();
      await Promise.all(Array.from(inFlight.values(), ({ promise }) => promise));
      await Promise.all(catalog?.experiments.map(({ id }) => pool?.release(id)) ?? []);
      await pool?.close(new AbortController().signal);
      await checkout?.close();
      invocation.close();
      await send({ type: "left" });
      if (!heard) await queue.obliterate({ force: true }).catch(() => {});
      await queue.close();
    },
  };
}

// A worker's part in one invocation: the project as loaded for it, in the same pool of executors that a local run has.
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { describeError, messageOf, UserError } from "../../model/errors.ts";
import { splitFingerprint } from "../../model/fingerprint.ts";
import { loadEnvFile } from "../../project/env-file.ts";
import { faultFrom } from "../../protocol/caller.ts";
import type { Job } from "../../protocol/messages.ts";
import { mask } from "../../secrets/mask.ts";
import { plannedEvals } from "../plan/plan.ts";
import { LOAD_TIMEOUT_MS, loadInExecutor } from "../pool/load.ts";
import { startPool } from "../pool/pool.ts";
import { erroredPieces } from "../pool/synthetic-results.ts";
import { type Order, PREFIX, type Replies, type Reply, repliesOf } from "./wire.ts";

/** Only `closing` waits for late spans. An `abandoned` invocation is dead, so there is no one left to tell. */
export type Ending = "closing" | "cancelled" | "abandoned";

export interface Engagement {
  /** Runs a job, or refuses it. It settles once the reply is on the server. `losses` counts the workers that died with it. */
  take(job: Job, losses: number): Promise<Reply>;
  /** Stops what is in flight, and tears down. */
  end(why: Ending): Promise<void>;
}

export function engage(
  root: string,
  redis: Redis,
  worker: string,
  { invocationId, selection, strict, keepSandbox }: Order,
  log: (text: string) => void,
): Engagement {
  const queue = new Queue<Replies>(repliesOf(invocationId), { connection: redis, prefix: PREFIX }).on(
    "error",
    () => {},
  );
  const inFlight = new Map<number, PromiseWithResolvers<Reply>>();
  const prepared = new Map<string, Promise<void>>();
  const cancelled = new AbortController();
  let outbox: Reply[] = [];
  let sent: Promise<void> = Promise.resolve();
  let heard = true;

  /** Replies go in order, and those that gather during one write share the next. */
  function send(reply: Reply): Promise<void> {
    if (outbox.push(reply) > 1) return sent;
    sent = sent.then(async () => {
      const replies = outbox;
      outbox = [];
      while (heard) {
        try {
          await queue.add("replies", { worker, replies }, { removeOnComplete: true, removeOnFail: true });
          return;
        } catch (error) {
          log(`A result could not be sent, and will be tried again: ${messageOf(error)}`);
          await Bun.sleep(1000);
        }
      }
    });
    return sent;
  }

  const loading = (async () => {
    loadEnvFile(root);
    const request = {
      selection,
      options: { strict, keepSandbox, mode: "run" as const },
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
    const pool = await startPool(root, loaded, {
      finished: ({ locator }, pieces) => inFlight.get(locator)?.resolve({ type: "finished", locator, pieces }),
      returned: (jobs) =>
        jobs.forEach(({ locator }) => void inFlight.get(locator)?.resolve({ type: "returned", locator })),
      // It must follow the result, which is sent a few promises later.
      overturned: (locator, fault) => setImmediate(send, { type: "overturned", locator, fault }),
      event: ({ locator }, event) => send({ type: "attempt", locator, event }),
      spent: ({ locator }, usd, model) => send({ type: "spent", locator, usd, model }),
      restarted({ locator }) {
        void send({ type: "restarted", locator });
        return true;
      },
      spans: (locator, json) => send({ type: "spans", locator, json }),
      notice: (notice) => (notice.type === "print" ? log(notice.text) : send(notice)),
      caughtUp() {},
    }).catch((error) => {
      loaded.executor.kill();
      throw error;
    });
    return { catalog, fingerprints, pool };
  })();

  /** Gives the reply, unless the job has gone to the pool. */
  async function start(job: Job, losses: number): Promise<Reply | undefined> {
    const { locator, experimentId, evalId } = job;
    // Whether it is worth another try, and can be afforded, is for `exp` to say.
    if (losses > 0) return { type: "lost", locator };
    const loaded = await loading.catch((error) =>
      error instanceof UserError ? describeError(error) : messageOf(error),
    );
    if (cancelled.signal.aborted) return { type: "returned", locator };
    if (typeof loaded === "string") return { type: "refused", locator, ingredients: {}, why: mask(loaded) };

    const { catalog, fingerprints, pool } = loaded;
    const fingerprint = fingerprints.get(experimentId)?.get(evalId);
    if (fingerprint !== job.fingerprint) {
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
    try {
      if (!prepared.has(experimentId)) prepared.set(experimentId, pool.prepare(experimentId));
      await prepared.get(experimentId);
    } catch (error) {
      if (!cancelled.signal.aborted)
        return {
          type: "finished",
          locator,
          pieces: erroredPieces({ phase: "experiment.setup", ...faultFrom(error), code: "setup-failed" }),
        };
    }
    if (cancelled.signal.aborted) return { type: "returned", locator };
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
      const reply = (await start(job, losses)) ?? (await outcome.promise);
      outcome.resolve(reply);
      await send(reply);
      inFlight.delete(job.locator);
      return reply;
    },

    async end(why) {
      heard = why !== "abandoned";
      cancelled.abort();
      const pool = await loading.then(
        ({ pool }) => pool,
        () => undefined,
      );
      // Whatever still runs at the close is a slot that another worker has filled.
      if (why !== "closing" || [...inFlight.values()].some(({ promise }) => Bun.peek.status(promise) === "pending"))
        pool?.cancel();
      await Promise.all(Array.from(inFlight.values(), ({ promise }) => promise));
      await Promise.all(Array.from(prepared.keys(), (experimentId) => pool?.release(experimentId)));
      await pool?.close(new AbortController().signal);
      await send({ type: "left" });
      if (!heard) await queue.obliterate({ force: true }).catch(() => {});
      await queue.close();
    },
  };
}

// `exp`'s side of the queue. BullMQ delivers each job at least once, and the first result for a slot is the one that counts.

import { Queue, Worker } from "bullmq";
import type { Catalog } from "../../model/catalog.ts";
import { messageOf } from "../../model/errors.ts";
import { sharedPart } from "../../model/fingerprint.ts";
import { withDeadline } from "../../platform/deadline.ts";
import type { AttemptEvent } from "../../protocol/attempt-events.ts";
import type { Job } from "../../protocol/messages.ts";
import { type Sealed, seal } from "../../protocol/sealed.ts";
import { whatChanged } from "../plan/changes.ts";
import type { Transport, Upstream } from "../pool/transport.ts";
import { answerCalls } from "./calls.ts";
import { type Connection, liveWorkers } from "./connection.ts";
import {
  ATTEMPTS,
  type Order,
  POLL_MS,
  PREFIX,
  Replies,
  type Reply,
  repliesOf,
  SILENCE_MS,
  type State,
  stateOf,
} from "./wire.ts";

/** Whose events make a job's record. After an outage of the server, two workers may be running it at once. */
interface Claim {
  job: Job;
  worker?: string;
  superseded?: Set<string>;
}

interface Outstanding {
  job: Job;
  /** Each time it is queued anew it has another BullMQ id. */
  round: number;
  refusedBy: Set<string>;
  workersLost: number;
}

/** Jobs are queued only a little ahead of the workers, so that a stop takes effect and invocations share fairly. */
const LOOK_AHEAD = 1.25;
/** The state outlives a restart of the server, so that workers do not take `exp` for dead. */
const STATE_MS = 3 * SILENCE_MS;
const WORKER_START_MS = 1000;
/** An attempt that has taken this many workers with it is not given another. */
const MOST_LOSSES = 3;

export async function queueTransport(
  { redis, name }: Connection,
  order: Omit<Order, "job">,
  catalog: Catalog,
  upstream: Upstream,
): Promise<Transport> {
  const { invocationId } = order;
  const outstanding = new Map<number, Outstanding>();
  const claims = new Map<number, Claim>();
  const answer = answerCalls(redis, invocationId, upstream.ask);
  /** The workers that hold something for this invocation. */
  const engaged = new Set<string>();
  const warned = new Set<string>();
  let workers = await liveWorkers(redis);
  let lastStaffed = Date.now();
  let lastPolled = Date.now();
  let lastChecked = Date.now();
  let state: State = "live";
  let rounds = 0;
  let unsent: Outstanding[] = [];

  const warn = (message: string): void => upstream.emit({ type: "warning", message });
  function warnOnce(message: string): void {
    if (!warned.has(message)) warn(message);
    warned.add(message);
  }
  const troubled = (error: unknown): void =>
    redis.status === "ready" ? warnOnce(`The queue at ${name}: ${messageOf(error)}`) : undefined;

  const shared = { connection: redis, prefix: PREFIX };
  const attempts = new Queue<Order>(ATTEMPTS, { ...shared, streams: { events: { maxLen: 100 } } }).on(
    "error",
    () => {},
  );
  const replies = new Queue(repliesOf(invocationId), shared).on("error", () => {});
  const reader = new Worker(
    replies.name,
    async ({ data }) => {
      const { worker, replies } = Replies.parse(data);
      for (const reply of replies) receive(worker, reply);
      upstream.emit({ type: "caught-up" });
    },
    { ...shared, lockDuration: SILENCE_MS, stalledInterval: SILENCE_MS, maxStalledCount: 100 },
  );
  reader.on("error", () => {}).on("failed", (_, error) => troubled(error));

  const idOf = ({ job, round }: Outstanding): string => `${invocationId}-${job.locator}-${round}`;
  const publishState = (): Promise<unknown> => redis.set(stateOf(invocationId), state, "PX", STATE_MS);

  function enqueue(entry: Outstanding): void {
    if (unsent.push(entry) === 1) queueMicrotask(sendUnsent);
  }

  function sendUnsent(): void {
    const batch = unsent.filter(({ job }) => outstanding.has(job.locator));
    unsent = [];
    const opts = { removeOnComplete: true, removeOnFail: true };
    attempts
      .addBulk(
        batch.map((entry) => ({
          name: "attempt",
          data: { ...order, job: entry.job },
          opts: { ...opts, jobId: idOf(entry) },
        })),
      )
      .catch((error) => {
        troubled(error);
        setTimeout(() => state === "live" && batch.forEach(enqueue), 1000).unref();
      });
  }

  function tell({ job: { locator } }: Outstanding, event: AttemptEvent): void {
    if (event.type === "lost") outstanding.delete(locator);
    upstream.emit({ type: "attempt", locator, event: seal(event) });
  }

  function giveBack({ job: { locator } }: Outstanding): void {
    if (outstanding.delete(locator)) upstream.emit({ type: "returned", locators: [locator] });
  }

  function receive(worker: string, reply: Reply): void {
    engaged.add(worker);
    if (reply.type === "joined") return;
    if (reply.type === "left") engaged.delete(worker);
    else if (reply.type === "warning") warn(`${worker}: ${reply.message}`);
    else if (reply.type === "progress" || reply.type === "stray") upstream.emit(reply);
    else if (reply.type === "call") answer(worker, reply);
    else if (reply.type === "attempt") passOn(worker, reply.locator, reply.event);
    else {
      const entry = outstanding.get(reply.locator);
      if (!entry) return;
      if (state !== "live") giveBack(entry);
      else if (reply.type === "refused") refused(worker, entry, reply);
      else if (reply.type === "orphaned") lost(entry);
      else requeue(entry, "its worker gave it back");
    }
  }

  function passOn(worker: string, locator: number, event: Sealed): void {
    const claim = claims.get(locator);
    const entry = outstanding.get(locator);
    if (!claim) return;
    if (entry && claim.worker !== worker && !claim.superseded?.has(worker)) {
      if (claim.worker !== undefined) {
        claim.superseded = new Set(claim.superseded).add(claim.worker);
        tell(entry, { type: "restarted", why: "the queue gave it to a second worker" });
      }
      claim.worker = worker;
    }
    if (claim.worker === worker) {
      if (event.type === "finished" || event.type === "lost") outstanding.delete(locator);
      upstream.emit({ type: "attempt", locator, event });
    } else if (event.type === "spend") upstream.emit({ type: "stray", experimentId: claim.job.experimentId, event });
  }

  /** `why` is noted if a try had begun. */
  function requeue(entry: Outstanding, why: string, begun = claims.get(entry.job.locator)?.worker !== undefined): void {
    if (begun) tell(entry, { type: "restarted", why });
    claims.set(entry.job.locator, { job: entry.job });
    entry.round = rounds++;
    enqueue(entry);
  }

  function lost(entry: Outstanding): void {
    if (++entry.workersLost < MOST_LOSSES) return void requeue(entry, "its worker was lost", true);
    const message = `${MOST_LOSSES} workers in a row were lost while they ran this attempt.`;
    const fix =
      "Look in the test and its adapter for something that exhausts a machine's memory or ends its processes.";
    tell(entry, { type: "lost", error: { phase: "queue", code: "crash", message, fix } });
  }

  function refused(
    worker: string,
    entry: Outstanding,
    { fingerprint, ingredients, why }: Extract<Reply, { type: "refused" }>,
  ): void {
    const lookUp = { ingredients: (hash: string) => catalog.ingredients[hash] ?? ingredients[hash] };
    const message = `The worker ${worker} refused it: ${fingerprint ? `there, ${whatChanged(sharedPart(entry.job.fingerprint), sharedPart(fingerprint), lookUp)}` : why}`;
    entry.refusedBy.add(worker);
    if ([...workers].some(([other, concurrency]) => concurrency > 0 && !entry.refusedBy.has(other))) {
      warnOnce(message.replace("refused it", "is refusing attempts"));
      requeue(entry, "its worker was lost");
      return;
    }
    const fix = "Give the workers the same checkout, niceeval version and settings as this machine.";
    tell(entry, { type: "lost", error: { phase: "queue", code: "refused", message, fix } });
  }

  const capacity = (): number => [...workers.values()].reduce((sum, concurrency) => sum + concurrency, 0);

  /** A server that restarted may have forgotten jobs, and workers drop those of an `exp` that was suspended for long. */
  async function requeueForgotten(): Promise<void> {
    const asked = [...outstanding.values()].map((entry) => ({ entry, id: idOf(entry) }));
    const found = await Promise.all(asked.map(({ id }) => redis.exists(attempts.toKey(id))));
    // A job is removed only after its reply is on the server, so with no reply unread, one that is gone was lost.
    const unread = await replies.getJobCountByTypes("waiting", "active");
    lastChecked = Date.now();
    if (unread > 0 || state !== "live") return;
    for (const [index, { entry, id }] of asked.entries()) if (!found[index] && id === idOf(entry)) enqueue(entry);
  }

  async function poll(): Promise<void> {
    await publishState();
    // The state has lapsed, so workers may have given this invocation up without a word.
    if (Date.now() - lastPolled > STATE_MS) engaged.clear();
    lastPolled = Date.now();
    workers = await liveWorkers(redis);
    if (Date.now() - lastChecked > SILENCE_MS / 2) await requeueForgotten();
    if (capacity() > 0) lastStaffed = Date.now();
    else if (state === "live" && Date.now() - lastStaffed > WORKER_START_MS) {
      lastStaffed = Number.POSITIVE_INFINITY;
      warn(`Waiting for a worker. Start one in a checkout of this project: niceeval worker --queue ${name}`);
    }
    upstream.emit({ type: "caught-up" });
  }

  let closed = false;
  void (async () => {
    for (await Bun.sleep(POLL_MS); !closed; await Bun.sleep(POLL_MS)) await poll().catch(troubled);
  })();
  await publishState();

  /** Leaving does not wait for a server that is away. */
  async function ifUp(work: () => Promise<unknown>): Promise<void> {
    if (redis.status === "ready") await withDeadline(work(), SILENCE_MS).catch(troubled);
  }

  async function untilWorkersLeave(hurry?: AbortSignal): Promise<void> {
    const waiting = (): boolean => redis.status === "ready" && [...engaged].some((worker) => workers.has(worker));
    while (waiting() && !hurry?.aborted) await Bun.sleep(10);
  }

  /** A job that a worker holds cannot be removed. That worker gives it back, or its result if it was just done. */
  async function withdraw(): Promise<void> {
    const remove = async (entry: Outstanding): Promise<void> => {
      if ((await attempts.remove(idOf(entry))) === 1) giveBack(entry);
    };
    await ifUp(() => publishState().then(() => Promise.all([...outstanding.values()].map(remove))));
    // A worker that has said nothing yet still has to see the state.
    if (outstanding.size > 0) await Bun.sleep(3 * POLL_MS);
    await untilWorkersLeave();
    outstanding.forEach(giveBack);
    upstream.emit({ type: "caught-up" });
  }

  return {
    // Each worker runs the experiment's hooks for itself.
    prepare: async () => {},
    release: async () => {},
    hasRoom: () => outstanding.size < capacity() * LOOK_AHEAD,
    run(jobs) {
      for (const job of jobs) {
        const entry = { job, round: rounds++, refusedBy: new Set<string>(), workersLost: 0 };
        claims.set(job.locator, { job });
        outstanding.set(job.locator, entry);
        enqueue(entry);
      }
    },
    cancel() {
      state = "cancelled";
      void withdraw();
    },
    async close(hurry) {
      if (state === "live") state = "closing";
      await ifUp(publishState);
      await untilWorkersLeave(hurry);
      closed = true;
      await ifUp(() => reader.close(true).then(() => replies.obliterate({ force: true })));
    },
  };
}

import { Redis } from "ioredis";
import { messageOf, UserError } from "../../model/errors.ts";
import { withDeadline } from "../../platform/deadline.ts";
import { registerSecret } from "../../secrets/mask.ts";
import { SILENCE_MS, WORKERS } from "./wire.ts";

export interface Connection {
  redis: Redis;
  /** The server's URL without its credentials. */
  name: string;
}

/** Connects, or says why not. Once connected it keeps reconnecting, and commands wait meanwhile. */
export async function connect(text: string, onOutage: (message: string) => void): Promise<Connection> {
  const url = URL.parse(text);
  if (!url?.hostname || !/^rediss?:$/.test(url.protocol)) {
    throw new UserError("--queue takes a URL such as redis://HOST:6379, or rediss:// for TLS.", {
      fix: "Put the password in NICEEVAL_QUEUE_PASSWORD, or percent-encode any @, /, # or ? in it.",
    });
  }
  url.password ||= encodeURIComponent(process.env.NICEEVAL_QUEUE_PASSWORD ?? "");
  registerSecret("queue-password", url.password);
  const name = `${url.protocol}//${url.host}${url.pathname}`;
  let connected = false;
  let cause: unknown;
  const redis = new Redis(url.href, {
    lazyConnect: true,
    connectTimeout: SILENCE_MS,
    // BullMQ requires it.
    maxRetriesPerRequest: null,
    retryStrategy: () => (connected ? 200 : null),
  });
  redis.on("error", (error) => {
    cause ??= error;
  });
  try {
    await withDeadline(
      redis.connect().then(() => redis.ping()),
      2 * SILENCE_MS,
      () => {
        throw new Error("it did not answer");
      },
    );
  } catch (error) {
    redis.disconnect();
    throw new UserError(`Cannot use the queue at ${name}: ${messageOf(cause ?? error)}`, {
      code: "unreachable",
      fix: "Check that Redis or Valkey is running there, and the password in NICEEVAL_QUEUE_PASSWORD or the URL. See: niceeval docs queue",
    });
  }
  connected = true;
  const warnOfNext = (): unknown =>
    redis.once("reconnecting", () => onOutage(`The queue at ${name} went away. Waiting for it to come back.`));
  warnOfNext();
  redis.on("ready", warnOfNext);
  return { redis, name };
}

/** By the server's clock, since the machines' own may disagree. */
async function serverTime(redis: Redis): Promise<number> {
  const [seconds, microseconds] = await redis.time();
  return Number(seconds) * 1000 + Number(microseconds) / 1000;
}

/** A worker that is draining has a concurrency of 0. */
export async function announceWorker(redis: Redis, worker: string, concurrency: number): Promise<void> {
  await redis.zadd(WORKERS, await serverTime(redis), `${worker}/${concurrency}`);
}

export async function withdrawWorker(redis: Redis, worker: string, concurrency: number): Promise<void> {
  await redis.zrem(WORKERS, `${worker}/${concurrency}`);
}

/** Each live worker's concurrency. */
export async function liveWorkers(redis: Redis): Promise<Map<string, number>> {
  await redis.zremrangebyscore(WORKERS, 0, (await serverTime(redis)) - SILENCE_MS);
  const members = await redis.zrange(WORKERS, 0, "-1");
  return new Map(members.map((member) => [member.replace(/\/\d+$/, ""), Number(member.split("/").at(-1))]));
}

import { expect, test } from "bun:test";
import { echo, evalOf, project } from "../support/project.ts";
import { PASSWORD, redisServer, startRedis } from "../support/redis.ts";

test.skipIf(!redisServer)("the queue's password can stay off the command line (redis-server)", async () => {
  await using redis = await startRedis();
  const url = `redis://${new URL(redis.url).host}`;
  const files = { ...echo, "evals/a.eval.ts": evalOf("t.check(1, m.equals(1));") };
  const refused = await project(files).exp(["--queue", url]);
  expect(refused.stdout).toContain("NICEEVAL_QUEUE_PASSWORD");

  const worker = project({ ...files, ".env": `NICEEVAL_QUEUE_PASSWORD=${PASSWORD}\n` }).start([
    "worker",
    "--queue",
    url,
  ]);
  try {
    const { receipt } = await project(files).exp(["--queue", url], { env: { NICEEVAL_QUEUE_PASSWORD: PASSWORD } });
    expect(receipt).toMatchObject({ passed: 1, exitCode: 0 });
  } finally {
    worker.child.kill("SIGKILL");
    await worker.done;
  }
});

import type Docker from "dockerode";
import { messageOf, UserError } from "../../model/errors.ts";
import { withDeadline } from "../../platform/deadline.ts";
import { boundedOutput, untilTrailer } from "../output.ts";
import { exec } from "./exec.ts";
import type { Image } from "./image.ts";

/** An entrypoint that is a server itself never runs its command, and so never says that it is ready. */
const READY_TIMEOUT_MS = 10_000;

/**
 * Starts the image's entrypoint as the image's user, and leaves it running. Without a `command` it is given one that
 * sleeps, and this waits until that has started, so that what the entrypoint prepares is there for the first attempt too.
 */
export async function runEntrypoint(
  container: Docker.Container,
  { entrypoint, user }: Image,
  command: string[] | undefined,
  env: Record<string, string>,
  workdir: string,
): Promise<void> {
  if (entrypoint.length === 0 && !command) return;
  const token = crypto.randomUUID();
  const sleeper = ["sh", "-c", `printf '\\036%s000' ${token}; while :; do sleep 3600; done`];
  const ready = Promise.withResolvers<unknown>();
  const output = boundedOutput(4000);
  const onStdout = untilTrailer(token, output.add, ready.resolve);
  const argv = [...entrypoint, ...(command ?? sleeper)];
  // One that is written as a shell's line takes no arguments.
  const canTell = !command && !(entrypoint.length === 3 && entrypoint[1] === "-c");
  const failed = (why: string): void => {
    onStdout();
    const fix = "Check it with: docker run IMAGE sleep 10";
    ready.reject(new UserError(`The entrypoint ${why}\n${output.text()}`.trim(), { code: "sandbox-image", fix }));
  };
  exec(container, user || "0:0", { argv, env, stdin: undefined, onStdout, onStderr: output.add }, workdir).then(
    (code) => (code === 0 ? ready.resolve(code) : failed(`exited with code ${code}.`)),
    (error) => failed(`did not start: ${messageOf(error)}`),
  );
  await withDeadline(ready.promise, canTell ? READY_TIMEOUT_MS : 300);
}

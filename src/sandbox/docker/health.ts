import type Docker from "dockerode";
import { withDeadline } from "../../platform/deadline.ts";
import { boundedOutput } from "../output.ts";
import type { Service } from "./compose-file.ts";
import { exec } from "./exec.ts";
import type { Image } from "./image.ts";

/**
 * Runs a service's health check until it passes, and gives its last output if it never does. The engine would wait a whole
 * interval before it first asks. This asks at once and then often, for as long in all as the engine would have.
 */
export async function untilHealthy(
  container: Docker.Container,
  { healthcheck: own = {} }: Service,
  { healthcheck: inherited = {}, user, workingDir }: Image,
  signal: AbortSignal,
): Promise<string | undefined> {
  const [kind, ...words] = own.test ?? inherited.Test ?? ["NONE"];
  if (own.disable || kind === "NONE") return undefined;
  const fromImage = (nanoseconds: number | undefined, usual: number): number => (nanoseconds ?? 0) / 1e6 || usual;
  const interval = own.interval ?? fromImage(inherited.Interval, 30_000);
  const timeout = own.timeout ?? fromImage(inherited.Timeout, 30_000);
  const retries = own.retries || inherited.Retries || 3;
  const deadline = Date.now() + (own.start_period ?? fromImage(inherited.StartPeriod, 0)) + retries * interval;
  const argv = kind === "CMD-SHELL" ? ["/bin/sh", "-c", words.join(" ")] : words;
  for (let tries = 1; ; tries++) {
    signal.throwIfAborted();
    const output = boundedOutput(2000);
    // BusyBox's wget would send the proxy even a request for the service's own port.
    const request = { argv, env: { http_proxy: "" }, stdin: undefined, onStdout: output.add, onStderr: output.add };
    const code = await withDeadline(
      exec(container, user, request, workingDir || "/").catch(() => {}),
      timeout,
    );
    if (code === 0) return undefined;
    const { Running, Restarting } = (await container.inspect()).State;
    if (!Running && !Restarting) return "it has stopped.";
    if (Date.now() > deadline && tries >= retries) return `its health check keeps failing.\n${output.text()}`.trim();
    await Bun.sleep(Math.min(interval, 100 * tries, 1000));
  }
}

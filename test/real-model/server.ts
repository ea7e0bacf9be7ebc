import { existsSync } from "node:fs";
import { join } from "node:path";
import { repository, until } from "../support/project.ts";

const program = join(repository, ".tools/llama/bin/llama-server");
const weights = join(repository, ".tools/real-model/model.gguf");

export const noRealModel = !existsSync(program) || !existsSync(weights);

/** SmolLM2-135M-Instruct behind llama.cpp's server, on loopback. Each of its `slots` holds `context` tokens. */
export async function startRealModel({ slots = 1, context = 2048 } = {}) {
  const probe = Bun.listen({ hostname: "127.0.0.1", port: 0, socket: { data() {} } });
  const { port } = probe;
  probe.stop();
  const flags = {
    model: weights,
    host: "127.0.0.1",
    port,
    parallel: slots,
    "ctx-size": slots * context,
    "cache-ram": 0,
  };
  const words = Object.entries(flags).flatMap(([name, value]) => [`--${name}`, String(value)]);
  const server = Bun.spawn([program, "--offline", ...words], { env: {}, stdio: ["ignore", "ignore", "ignore"] });
  const origin = `http://127.0.0.1:${port}`;
  await until(
    () =>
      fetch(`${origin}/health`).then(
        ({ ok }) => ok,
        () => false,
      ),
    60_000,
  );
  return { baseUrl: `${origin}/v1`, [Symbol.dispose]: () => server.kill("SIGKILL") };
}

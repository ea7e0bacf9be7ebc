import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { $ } from "bun";
import { repository, sharedProject, until } from "../support/project.ts";
import { freePort } from "../support/redis.ts";

const ollama = join(repository, ".tools/ollama/bin/ollama");
const weights = join(repository, ".tools/smollm");

export const noRealModel = !existsSync(ollama) || !existsSync(weights);

const CHAT_FORMAT = `
TEMPLATE """{{ range .Messages }}<|im_start|>{{ .Role }}
{{ .Content }}<|im_end|>
{{ end }}<|im_start|>assistant
"""
PARAMETER stop <|im_end|>
`;

/** Threads spin as they wait for each other, so on a busy machine several are far slower than one. */
const ONE_THREAD = "PARAMETER num_thread 1";

/** The servers' home. The first one converts the model, which takes longer than any test, and the others find it there. */
let home;

/** SmolLM2-135M-Instruct as the model `smol` of an Ollama on loopback. Each of its `slots` holds `context` tokens. */
export async function startRealModel({ slots = 1, context = 2048 } = {}) {
  home ??= sharedProject({ Modelfile: `FROM ${realpathSync(weights)}${CHAT_FORMAT}${ONE_THREAD}` });
  const { root } = home;
  const origin = `http://127.0.0.1:${freePort()}`;
  const env = {
    HOME: root,
    OLLAMA_HOST: origin,
    OLLAMA_NO_CLOUD: "1",
    OLLAMA_NUM_PARALLEL: String(slots),
    OLLAMA_CONTEXT_LENGTH: String(context),
  };
  const server = Bun.spawn([ollama, "serve"], { env, stdio: ["ignore", "ignore", Bun.file(join(root, "log"))] });
  async function stop() {
    server.kill();
    await server.exited;
  }
  try {
    await until(() =>
      fetch(origin).then(
        ({ ok }) => ok,
        () => false,
      ),
    );
    await $`${ollama} show smol || ${ollama} create smol --quantize q8_0`.cwd(root).env(env).quiet();
  } catch (error) {
    await stop();
    throw error;
  }
  return { baseUrl: `${origin}/v1`, [Symbol.asyncDispose]: stop };
}

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { startModel } from "../../../scripted-model/server.ts";
import { supportScript } from "./script.ts";
import { serve } from "./server.ts";

const { PORT = "3000", MODEL = "scripted-large", MODEL_BASE_URL, MODEL_API_KEY } = process.env;

// Taken at start-up, so that it names the code that is running and not the code that is on disk now.
const sources = readdirSync(import.meta.dir)
  .filter((name) => name.endsWith(".ts"))
  .sort()
  .map((name) => readFileSync(join(import.meta.dir, name), "utf8"));
const version = Bun.hash(JSON.stringify([sources, MODEL, MODEL_BASE_URL])).toString(36);

const baseUrl = MODEL_BASE_URL ?? startModel(supportScript, { record: false }).baseUrl;
const server = serve({
  port: Number(PORT),
  provider: { baseUrl, apiKey: MODEL_API_KEY },
  defaultModel: MODEL,
  version,
});
console.log(`The shop is at ${server.url.origin}`);

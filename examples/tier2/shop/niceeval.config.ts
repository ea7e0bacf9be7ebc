import { defineConfig } from "niceeval";

const scriptedJudge = { model: "scripted-judge", baseUrl: process.env.JUDGE_URL ?? "http://127.0.0.1:3001/v1" };

export default defineConfig({
  name: "Shop support",
  // Set NICEEVAL_JUDGE_MODEL and a key to be judged by a real model.
  judge: process.env.NICEEVAL_JUDGE_MODEL ? {} : scriptedJudge,
  // The shop is started first, so it has to know the port: 4318 is where its SDK sends by default.
  telemetry: { port: Number(process.env.OTLP_PORT ?? 4318) },
  // Made-up prices for the scripted models. Those of well-known models are built in.
  pricing: {
    "scripted-large": { inputPerMTok: 3, outputPerMTok: 15 },
    "scripted-small": { inputPerMTok: 0.5, outputPerMTok: 2 },
    "scripted-judge": { inputPerMTok: 1, outputPerMTok: 5 },
  },
});

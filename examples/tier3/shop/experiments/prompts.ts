import { defineExperiment } from "niceeval";
import agent from "../agents/shop.ts";

const model = process.env.SMALL_MODEL ?? "scripted-small";
const evals = ["orders", "refund"];

// Can a better prompt give the cheap model the manners of the dear one?
export default {
  standard: defineExperiment({ agent, model, evals, flags: { prompt: "standard" } }),
  warm: defineExperiment({ agent, model, evals, flags: { prompt: "warm" } }),
};

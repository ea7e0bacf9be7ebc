import { defineExperiment } from "niceeval";
import agent from "../agents/shop.ts";

// One experiment for each key: models/large and models/small.
export default {
  large: defineExperiment({ agent, model: process.env.LARGE_MODEL ?? "scripted-large" }),
  small: defineExperiment({ agent, model: process.env.SMALL_MODEL ?? "scripted-small" }),
};

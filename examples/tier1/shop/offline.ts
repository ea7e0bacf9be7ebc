// Starts the shop and a scripted judge, so that every eval runs with no network and no key.
// The judge is a few rules. It shows the wiring, and is no measure of quality.
import { type ModelRequest, startModel } from "../../scripted-model/server.ts";
import "./src/main.ts";

function judge({ messages }: ModelRequest): object {
  const material = messages.at(-1)?.text ?? "";
  if (material.startsWith("You play a user")) {
    if (material.includes("shipped")) return { status: "achieved", reason: "The agent said where the order is." };
    return { status: "continue", message: material.includes("order number?") ? "1044" : "Where is my stuff?" };
  }
  return material.includes("Thanks")
    ? { reason: "It thanks the customer.", choice: "warm" }
    : { reason: "It gives the facts and nothing more.", choice: "curt" };
}

const port = Number(process.env.JUDGE_PORT ?? 3001);
const { baseUrl } = startModel((request) => JSON.stringify(judge(request)), { port, record: false });
console.log(`The judge is at ${baseUrl}`);

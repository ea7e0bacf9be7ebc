// What the shop talks to when it is given no model: a few rules, enough to drive its tools offline.
import type { ModelRequest, Reply } from "../../../scripted-model/server.ts";

const TOPICS = {
  returns: /return|send it back|exchange/i,
  shipping: /shipping|postage|courier/i,
  warranty: /warranty|guarantee|stops working|faults/i,
};

/** `scripted-small` knows a policy only by its own name. */
const LITERAL_TOPICS = { returns: /return/i, shipping: /shipping/i, warranty: /warranty/i };

/** `scripted-small` answers as `scripted-large` does, with no manners. */
export function supportScript(request: ModelRequest): Reply {
  const step = nextStep(request);
  if (typeof step !== "string") return step;
  return { text: request.model === "scripted-small" ? step : `Thanks for asking! ${step}` };
}

function nextStep({ messages, model }: ModelRequest): Reply | string {
  const said = messages.filter(({ role }) => role === "user").map(({ text }) => text);
  const latest = said.at(-1) ?? "";
  const orderId = Number(
    said
      .join(" ")
      .match(/\b\d{4}\b/g)
      ?.at(-1),
  );
  const wantsRefund = said.slice(-2).some((text) => /refund|money back/i.test(text));
  const call = (name: string, input: object): Reply => ({ toolCalls: [{ name, input }] });

  const last = messages.at(-1);
  if (last?.role !== "tool") {
    const topics = model === "scripted-small" ? LITERAL_TOPICS : TOPICS;
    const topic = Object.entries(topics).find(([, pattern]) => pattern.test(latest))?.[0];
    if (topic) return call("get_policy", { topic });
    return orderId ? call("get_order", { orderId }) : "What is your order number?";
  }

  const result = JSON.parse(last.text);
  if (result.error) return `I could not do that. ${result.error}`;
  if (last.name === "get_policy") return result.policy;
  if (last.name === "refund") return `I have refunded $${result.amount} for order ${orderId}.`;
  if (!wantsRefund || result.status !== "delivered") return `Your ${result.item} has been ${result.status}.`;
  if (result.daysSinceDelivery > 30) return `Order ${orderId} arrived more than 30 days ago, so I cannot refund it.`;
  return call("refund", { orderId });
}

import { type Order, POLICIES } from "./data.ts";

export type ToolInput = Record<string, unknown>;

export interface Tool {
  description: string;
  /** JSON Schemas of its arguments, all of them required. */
  arguments: Record<string, object>;
  /** The question to put to a member of staff first, if this call needs their approval. */
  approval?(input: ToolInput, orders: Order[]): string | undefined;
  run(input: ToolInput, orders: Order[]): unknown;
}

const RETURN_WINDOW_DAYS = 30;
const APPROVAL_ABOVE = 100;

export const tools: Record<string, Tool> = {
  get_order: {
    description: "Looks up an order.",
    arguments: { orderId: { type: "integer" } },
    run: findOrder,
  },

  refund: {
    description: "Refunds a delivered order in full.",
    arguments: { orderId: { type: "integer" } },
    approval(input, orders) {
      const { orderId, price } = findOrder(input, orders);
      return price > APPROVAL_ABOVE ? `Refund $${price} for order ${orderId}?` : undefined;
    },
    run(input, orders) {
      const order = findOrder(input, orders);
      if (order.status !== "delivered") throw new Error(`Order ${order.orderId} is ${order.status}.`);
      if ((order.daysSinceDelivery ?? 0) > RETURN_WINDOW_DAYS) throw new Error("The return window has closed.");
      order.status = "refunded";
      return { orderId: order.orderId, amount: order.price + order.shipping };
    },
  },

  get_policy: {
    description: "Gives the shop's policy on a topic.",
    arguments: { topic: { type: "string", enum: Object.keys(POLICIES) } },
    run({ topic }) {
      const policy = POLICIES[String(topic)];
      if (!policy) throw new Error(`There is no policy on ${topic}.`);
      return { policy };
    },
  },
};

function findOrder({ orderId }: ToolInput, orders: Order[]): Order {
  const order = orders.find((candidate) => candidate.orderId === Number(orderId));
  if (!order) throw new Error(`There is no order ${orderId}.`);
  return order;
}

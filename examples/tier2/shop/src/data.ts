export interface Order {
  orderId: number;
  item: string;
  /** In dollars, like `shipping`. */
  price: number;
  shipping: number;
  status: "shipped" | "delivered" | "refunded";
  daysSinceDelivery?: number;
}

export const ORDERS: Order[] = [
  { orderId: 1042, item: "ceramic teapot", price: 34, shipping: 5, status: "delivered", daysSinceDelivery: 6 },
  { orderId: 1043, item: "espresso machine", price: 420, shipping: 0, status: "delivered", daysSinceDelivery: 2 },
  { orderId: 1044, item: "linen apron", price: 22, shipping: 5, status: "shipped" },
  { orderId: 1017, item: "cast-iron pan", price: 48, shipping: 5, status: "delivered", daysSinceDelivery: 75 },
];

export const POLICIES: Record<string, string> = {
  returns: "You can return an item within 30 days of delivery, and we refund the shipping too.",
  shipping: "Shipping costs $5, and is free on orders over $50.",
  warranty: "Electrical goods have a 2-year warranty.",
};

/** What each variant adds to the instructions. A request chooses one by name. */
export const PROMPTS = new Map([
  ["standard", ""],
  ["warm", "\nBegin every answer by thanking the customer."],
]);

import type { Payee } from "../attempt-events.ts";

export interface Admit {
  locator: number;
  payee: Payee;
}

/** What is asked of the supervisor before each paid call of a job that is `budgeted`. */
export interface BudgetCalls {
  /**
   * Answers once the call can be afforded, and rejects with the code `budget-exhausted` if it never can. Exactly one
   * `spend` event must follow, since money is held back until then. One admitted call must not wait for another.
   */
  admit(request: Admit): null;
}

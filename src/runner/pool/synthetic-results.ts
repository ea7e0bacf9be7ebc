export { lateError } from "../recovery/synthetic-results.ts";

/** Given as the first argument, it makes the binary an executor. */
export const EXECUTOR_ARGUMENT = "--executor";

import { isatty } from "node:tty";
import type picocolors from "picocolors";

type Colors = ReturnType<typeof picocolors.createColors>;

// picocolors would colour a pipe whenever CI is set, and loading it builds `process.stdout`, which takes milliseconds.
export const color: Colors = isatty(1) ? require("picocolors") : new Proxy({}, { get: () => String });

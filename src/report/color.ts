import picocolors from "picocolors";

// picocolors by itself also colours whenever CI is set, which would put escapes into piped output.
export const color = picocolors.createColors(Boolean(process.stdout.isTTY) && picocolors.isColorSupported);

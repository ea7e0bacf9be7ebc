/**
 * A pin covers the variables that project code reads, and sees only those read through `process.env`. These are flags and
 * not `BUN_OPTIONS`, which every `bun` that project code starts would inherit.
 */
export const RUNTIME_FLAGS = ["--define=Bun.env=process.env", "--define=import.meta.env=process.env"];

// The zod that the binary serves is a second copy. A project may use any part of it, while the bundler can cut niceeval's
// own copy down to what niceeval uses, which takes over a millisecond off every executor's start.
export * as zod from "zod-for-projects";

export * from "zod-for-projects/v4-mini";

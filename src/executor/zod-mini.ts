// Under a name that the binary does not serve, or run from source it would be asked for itself.
export * from "zod/v4-mini";

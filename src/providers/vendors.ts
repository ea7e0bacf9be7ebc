import type { Vendor } from "../protocol/calls/gateway.ts";

interface Conventions {
  /** The variables that its clients read a key and a base URL from, best first. */
  keys: string[];
  baseUrls: string[];
  defaultUrl: string;
  /** What its clients expect a base URL to end with. */
  path: string;
}

export const VENDORS: Record<Vendor, Conventions> = {
  openai: {
    keys: ["OPENAI_API_KEY"],
    baseUrls: ["OPENAI_BASE_URL", "OPENAI_API_BASE"],
    defaultUrl: "https://api.openai.com/v1",
    path: "/v1",
  },
  anthropic: {
    keys: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    baseUrls: ["ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL"],
    defaultUrl: "https://api.anthropic.com",
    path: "",
  },
  gemini: {
    keys: ["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    baseUrls: ["GOOGLE_GEMINI_BASE_URL"],
    defaultUrl: "https://generativelanguage.googleapis.com",
    path: "",
  },
};

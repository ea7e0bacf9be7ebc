/** How an agent's model calls pass through the gateway. */
export interface GatewayOptions {
  /** The base URL of an endpoint of its own, as its SDK takes it. By default, each provider's usual variable or address. */
  upstream?: string;
  /** The environment variable that holds the key for `upstream`. */
  apiKeyEnv?: string;
  /** Answers a request with the answer recorded for the same request in the same slot, at no cost. */
  reuse?: boolean;
  /** For a server that you start yourself: the port on 127.0.0.1 that it calls. */
  port?: number;
  /** With `port`: what that server sends as its API key. */
  token?: string;
}

/** What a program needs in order to call its model through the gateway. */
export interface GatewayAccess {
  /** `OPENAI_BASE_URL`, `OPENAI_API_KEY` and their like for Anthropic and Gemini, to give to a child process. */
  readonly env: Record<string, string>;
  /** The origin, which Anthropic's and Gemini's clients take. OpenAI's take it with `/v1`. */
  readonly url: string;
  /** Stands in for the API key. */
  readonly token: string;
  /** In `send`: the turn's `traceparent`, for a server to pass on with its model calls. */
  readonly headers: Record<string, string>;
}

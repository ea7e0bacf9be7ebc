import { type Answer, answer, newSession, type Session } from "./agent.ts";
import type { Provider } from "./model.ts";
import { traceRequest } from "./telemetry.ts";

export interface ChatRequest {
  /** Leave it out to start a conversation. */
  sessionId?: string;
  model?: string;
  message?: string;
  /** Sent instead of a message when the last answer asked for approval. */
  approved?: boolean;
}

export interface ChatResponse extends Answer {
  sessionId: string;
  model: string;
}

export interface ServerOptions {
  port: number;
  provider: Provider;
  defaultModel: string;
  version: string;
}

export function serve({ port, provider, defaultModel, version }: ServerOptions): Bun.Server<undefined> {
  const sessions = new Map<string, Session>();

  async function chat(request: Request): Promise<Response> {
    const body = (await request.json().catch(() => ({}))) as ChatRequest;
    const { sessionId = crypto.randomUUID(), model = defaultModel, message, approved } = body;
    const session = body.sessionId ? sessions.get(sessionId) : newSession();
    if (!session) return failure(404, "There is no such session.");

    const waiting = session.queue.length > 0;
    const input = waiting ? typeof approved === "boolean" && { approved } : typeof message === "string" && { message };
    if (!input) return failure(400, waiting ? 'A call is waiting: send "approved".' : 'Send a "message".');

    sessions.set(sessionId, session);
    const response: ChatResponse = { sessionId, model, ...(await answer(session, input, provider, model)) };
    return Response.json(response);
  }

  return Bun.serve({
    hostname: "127.0.0.1",
    port,
    idleTimeout: 0,
    routes: { "/chat": { POST: traceRequest(chat) }, "/version": new Response(version) },
    error: ({ message }) => failure(502, message),
  });
}

function failure(status: number, error: string): Response {
  return Response.json({ error }, { status });
}

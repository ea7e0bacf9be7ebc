// Writes the source of an eval that repeats a conversation. All that came from the conversation goes in as string literals.
import type { TurnRecord } from "../../model/attempt.ts";
import { clip } from "../../secrets/mask.ts";

export type Exchange = Pick<TurnRecord, "session" | "input" | "events"> & Partial<Pick<TurnRecord, "status">>;

/** JSON is JavaScript, except that these two characters would end a comment's line. */
const literal = (value: unknown): string =>
  JSON.stringify(value).replace(/[\u2028\u2029]/g, (character) => `\\u${character.charCodeAt(0).toString(16)}`);

/** A longer input or reply is unlikely to come again, and would bury the test. */
const MOST_QUOTED = 300;

function sendOf(session: string, { text, data, files = [], responses = [] }: Exchange["input"]): string {
  const [response] = responses;
  if (response && responses.length > 1) return `${session}.respondAll(${literal(response.optionId ?? response.text)})`;
  if (response) return `${session}.respond(${literal(response.optionId ?? response.text)})`;
  if (files[0]) return `${session}.sendFile(${literal(`./${files[0].filename}`)}, ${literal(text)})`;
  return `${session}.send(${literal(data === undefined ? text : { text, data })})`;
}

function suggestions(turn: string, { events, status }: Exchange): string[] {
  const calls = events.filter((event) => event.type === "action.called");
  const tools = [...Map.groupBy(calls, ({ name }) => name)].map(([name, [{ input } = { input: undefined }]]) => {
    const text = input === undefined || input === null ? "" : literal(input);
    const fits = text.startsWith('{"') && text.length <= MOST_QUOTED && !text.includes("[secret:");
    return `${turn}.calledTool(${literal(name)}${fits ? `, { input: ${text} }` : ""});`;
  });
  const reply = events.findLast((event) => event.type === "message" && event.role === "assistant");
  const said = reply?.type === "message" ? reply.text.trim() : "";
  return [
    status === "waiting" ? `${turn}.parked();` : `${turn}.succeeded();`,
    ...tools,
    ...(said ? [`// ${turn}.judge.autoevals.factuality(${literal(clip(said, MOST_QUOTED))}).gate();`] : []),
  ];
}

export function evalSource(origin: string, exchanges: readonly Exchange[]): string {
  const opened = new Set([0]);
  const blocks = exchanges.map((exchange, index) => {
    const session = exchange.session === 0 ? "t" : `session${exchange.session + 1}`;
    const opening = opened.has(exchange.session) ? [] : [`const ${session} = t.newSession();`];
    opened.add(exchange.session);
    const turn = `turn${index + 1}`;
    const lines = [
      ...opening,
      `const ${turn} = await ${sendOf(session, exchange.input)};`,
      ...suggestions(turn, exchange),
    ];
    return lines.map((line) => `    ${line}`).join("\n");
  });
  return `import { defineEval } from "niceeval";

// The assertions are suggestions, from what the agent did that time. Change them to what it should do.
export default defineEval({
  description: ${literal(`Repeats ${origin}`)},
  async test(t) {
${blocks.join("\n\n")}
  },
});
`;
}

// Markdown drawn as elements from its tokens. No HTML is ever parsed, and nothing in it loads anything.
import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";

const drawAll = (tokens: Token[] = []): ComponentChildren => tokens.map((token) => draw(token as MarkedToken));

function table({ header, rows }: Tokens.Table): VNode {
  const row = (cells: Tokens.TableCell[], Cell: "th" | "td"): VNode => (
    <tr>
      {cells.map(({ tokens, align }, index) => (
        <Cell key={index} style={{ textAlign: align ?? "start" }}>
          {drawAll(tokens)}
        </Cell>
      ))}
    </tr>
  );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: a wide table scrolls, and keys must reach it
    <table tabIndex={0}>
      <thead>{row(header, "th")}</thead>
      <tbody>{rows.map((cells) => row(cells, "td"))}</tbody>
    </table>
  );
}

function link({ href, tokens, raw }: Tokens.Link): ComponentChildren {
  if (!/^https?:\/\//i.test(href)) return raw;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {drawAll(tokens)}
    </a>
  );
}

function draw(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "space":
      return null;
    case "paragraph":
      return <p>{drawAll(token.tokens)}</p>;
    // An agent's headings are not the page's, so they stay out of its outline.
    case "heading":
      return <p class="heading">{drawAll(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return <token.type>{drawAll(token.tokens)}</token.type>;
    case "list": {
      const items = token.items.map((item, index) => <li key={index}>{drawAll(item.tokens)}</li>);
      return token.ordered ? <ol start={Number(token.start)}>{items}</ol> : <ul>{items}</ul>;
    }
    case "code":
      return <pre class="block">{token.text}</pre>;
    case "codespan":
      return <code>{token.text}</code>;
    case "table":
      return table(token);
    case "link":
      return link(token);
    case "br":
    case "hr":
      return <token.type />;
    case "text":
      return token.tokens ? drawAll(token.tokens) : token.text;
    case "escape":
      return token.text;
    default:
      return token.raw;
  }
}

export function Markdown({ text }: { text: string }): VNode {
  const drawn = useMemo(() => {
    try {
      return drawAll(Lexer.lex(text, { gfm: true, breaks: true }));
    } catch {
      // Quotes or lists were nested deeper than the stack.
      return text;
    }
  }, [text]);
  return (
    <div class="markdown" dir="auto">
      {drawn}
    </div>
  );
}

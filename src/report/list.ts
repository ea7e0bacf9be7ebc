import type { Catalog, Fault } from "../model/catalog.ts";
import { describeError } from "../model/errors.ts";
import { errorFrom } from "../protocol/caller.ts";
import { formatCount } from "../text/format.ts";
import { color } from "./color.ts";
import { hanging, mark, tableOf } from "./layout.ts";
import { oneLine } from "./text.ts";

export interface ListDocument {
  format: "niceeval.list";
  schemaVersion: 1;
  experiments: {
    id: string;
    file: string;
    description: string | null;
    agent: string | null;
    model: string | null;
    labels: Record<string, string>;
    attempts: number;
    evals: string[];
  }[];
  evals: {
    id: string;
    file: string;
    description: string | null;
    tags: string[];
    environment: string | null;
    error?: Fault;
  }[];
}

export function listDocument({ experiments, evals }: Catalog): ListDocument {
  return {
    format: "niceeval.list",
    schemaVersion: 1,
    experiments: experiments.map(({ id, file, config, evals: indexes }) => ({
      id,
      file,
      description: config.description ?? null,
      agent: config.agent ?? null,
      model: config.model ?? null,
      labels: config.labels ?? {},
      attempts: config.attempts ?? 1,
      evals: indexes.map((index) => evals[index]?.id ?? ""),
    })),
    evals: evals.map(({ id, file, description, tags, environment, broken }) => ({
      id,
      file,
      description: description ?? null,
      tags: tags ?? [],
      environment: environment ?? null,
      error: broken,
    })),
  };
}

export function listLines({ experiments, evals }: ListDocument, width: number): string[] {
  const cell = (text: string | null): string => oneLine(text ?? "", 200);
  const idWidth = evals.reduce((widest, { id }) => Math.max(widest, Bun.stringWidth(id)), 4);
  const tagWidth = evals.reduce((widest, { tags }) => Math.max(widest, Bun.stringWidth(tags.join(", "))), 4);
  const room = Math.max(20, width - idWidth - tagWidth - 4);
  const experimentTable = tableOf(
    experiments,
    [
      { title: "experiment", cell: ({ id }) => cell(id) },
      { title: "agent", cell: ({ agent }) => cell(agent), when: ({ agent }) => agent },
      { title: "model", cell: ({ model }) => cell(model), when: ({ model }) => model },
      { title: "evals", align: "r", cell: ({ evals }) => formatCount(evals.length) },
      { title: "attempts", align: "r", cell: ({ attempts }) => formatCount(attempts) },
    ],
    width,
  );
  const evalTable = tableOf(
    evals,
    [
      { title: "eval", cell: ({ id }) => cell(id) },
      { title: "tags", cell: ({ tags }) => cell(tags.join(", ")), when: ({ tags }) => tags.length },
      {
        title: "description",
        cell: ({ description }) => oneLine(description ?? "", room),
        when: ({ description }) => description,
      },
    ],
    width,
  );
  const [first] = experiments;
  return [
    ...(first ? experimentTable : ["No experiments. Each is a file in experiments/."]),
    "",
    ...(evals.length > 0 ? evalTable : ["No evals. Each is a file in evals/ whose name ends in .eval.ts."]),
    "",
    ...evals.flatMap(({ id, error }) =>
      error ? hanging(`${mark("errored")} `, `${id} does not load. ${describeError(errorFrom(error))}`, width) : [],
    ),
    `${color.dim("Next:")} ${first && evals.length > 0 ? `niceeval exp ${cell(first.id)}` : "niceeval init"}`,
  ];
}

import { type Command, Option } from "commander";
import { changes } from "../analysis/attempt/changes.ts";
import { diagnosis } from "../analysis/attempt/diagnosis.ts";
import { execution } from "../analysis/attempt/execution.ts";
import { artifactList, artifactsOf } from "../analysis/attempt/files.ts";
import { type OpenAttempt, openAttempt } from "../analysis/attempt/open.ts";
import { searchResults } from "../analysis/attempt/search.ts";
import { source } from "../analysis/attempt/source.ts";
import { timing } from "../analysis/attempt/timing.ts";
import { consumption } from "../analysis/attempt/usage.ts";
import { breakdown, parseDimension } from "../analysis/breakdown.ts";
import { failures, failuresBy } from "../analysis/failures.ts";
import { evalHistories } from "../analysis/history.ts";
import { overview } from "../analysis/overview.ts";
import { reliability } from "../analysis/reliability.ts";
import { requireResults, type Selection, selectHistory, selectResults } from "../analysis/selection.ts";
import { UserError } from "../model/errors.ts";
import { resultsRoot } from "../project/root.ts";
import { artifactsPage } from "../report/show/artifacts.ts";
import { breakdownPage } from "../report/show/breakdown.ts";
import { changesPage } from "../report/show/changes.ts";
import { diagnosisPage } from "../report/show/diagnosis.ts";
import { executionPage } from "../report/show/execution.ts";
import { failuresByPage, failuresPage } from "../report/show/failures.ts";
import { historyPage } from "../report/show/history.ts";
import { overviewPage } from "../report/show/overview.ts";
import { reliabilityPage } from "../report/show/reliability.ts";
import { searchPage } from "../report/show/search.ts";
import { sourcePage } from "../report/show/source.ts";
import { timingPage } from "../report/show/timing.ts";
import { usagePage } from "../report/show/usage.ts";
import { harmless } from "../report/text.ts";
import { explained, readStore, type Store } from "../store/db/store.ts";
import { type Printable, type PrintFlags, print, printable } from "./print.ts";
import { follow } from "./show/follow.ts";
import { saveFiles } from "./show/save-files.ts";
import { withLabels } from "./show-labels.ts";

interface Flags extends PrintFlags, Omit<Selection, "evals"> {
  by?: string;
  failed?: true;
  stats?: true;
  history?: true;
  grep?: string;
  follow?: true;
  artifacts?: true | string;
  source?: true;
  execution?: true;
  timing?: true;
  diff?: true | string;
  usage?: true;
  fixPrompt?: true;
}

const OF_RESULTS = {
  "--by <category>": "break down by tag, assertion, metadata:KEY or label:KEY",
  "--failed": "only what did not pass, grouped by cause",
  "--stats": "flaky and always-failing evals, pass@k and pass^k",
  "--history": "verdicts over time",
  "--grep <text>": "the attempts whose transcripts hold this text, in any case",
};

/** Any other two views exclude each other. */
const COMBINED = new Set<unknown>(["--by", "--failed"]);

const OF_ATTEMPT = {
  "--source": "the eval as it ran, each assertion marked on its line",
  "--execution": "messages, thinking, tool calls, model calls and logs in order",
  "--follow": "each turn and model call of a running attempt, as it ends",
  "--timing": "a tree of phases, turns, commands and spans",
  "--diff [file]": "the files that the agent changed, or one file's patch",
  "--artifacts [dir]": "the files that were kept with it, listed or saved in a folder",
  "--usage": "tokens and cost by turn, agent and judge apart",
  "--fix-prompt": "a self-contained brief for a coding agent",
};

function attemptView(attempt: OpenAttempt, flags: Flags): Printable {
  if (flags.source) return printable("source", source(attempt), sourcePage);
  if (flags.execution) return printable("execution", execution(attempt), executionPage);
  if (flags.timing) return printable("timing", timing(attempt), timingPage);
  if (flags.usage) return printable("usage", consumption(attempt), usagePage);
  if (flags.diff !== undefined) {
    const file = flags.diff === true ? undefined : flags.diff;
    return printable("diff", changes(attempt, file), (data, page) => changesPage(data, page, file !== undefined));
  }
  if (flags.artifacts !== undefined) {
    const files = artifactsOf(attempt);
    const folder = flags.artifacts === true ? undefined : flags.artifacts;
    if (folder !== undefined) saveFiles(files.value ?? [], folder);
    return printable("artifacts", artifactList(attempt.summary, files), (data, page) =>
      artifactsPage(data, page, folder),
    );
  }
  if (flags.history) {
    const evals = evalHistories(attempt.store, attempt.experimentId, [attempt.evalId]);
    return printable("history", { evals }, historyPage);
  }
  const shown = printable(
    "attempt",
    diagnosis(attempt),
    flags.fixPrompt ? ({ fixPrompt }) => [harmless(fixPrompt)] : diagnosisPage,
  );
  return withLabels(shown, attempt.summary.locator);
}

function resultsView(store: Store, evals: string[], flags: Flags): Printable {
  // A script gets an empty document, where a person gets advice.
  if (!flags.json) requireResults(store);
  if (flags.history) return printable("history", selectHistory(store, { ...flags, evals }), historyPage);
  const all = selectResults(store, { ...flags, evals });
  if (flags.grep === "") throw new UserError("--grep needs some text to look for.");
  if (flags.grep !== undefined) return printable("grep", searchResults(all, flags.grep), searchPage);
  if (flags.by !== undefined) {
    const by = parseDimension(flags.by);
    return flags.failed
      ? printable("by", failuresBy(all, by), failuresByPage)
      : printable("by", breakdown(all, by), breakdownPage);
  }
  if (flags.failed) return printable("failed", failures(overview(all)), failuresPage);
  if (flags.stats) {
    const experiments = all.map((results) => reliability(results, flags.run === undefined));
    return printable("stats", { experiments }, reliabilityPage);
  }
  return withLabels(printable(flags.run === undefined ? "latest" : "run", overview(all), overviewPage), all);
}

export function declare(command: Command): void {
  const optionsOf = (views: Record<string, string>, group: string): Option[] =>
    Object.entries(views).map(([flag, about]) => new Option(flag, about).helpGroup(group));
  const ofResults = optionsOf(OF_RESULTS, "Views of results:");
  const ofAttempt = optionsOf(OF_ATTEMPT, "Views of one attempt:");
  const filters = optionsOf(
    {
      "--exp <id>": "only these experiments, or a group",
      "--run <id>": "the start of a run's id, or latest for those of the last exp",
    },
    "Options:",
  );
  command.argument("[evals...]", "eval ids or folders, or one attempt's @locator");
  for (const option of filters) command.addOption(option.long === "--run" ? option.conflicts("history") : option);
  command.option("--json", "print the whole document as JSON").option("--full", "cut nothing from the text");
  const views = [...ofResults, ...ofAttempt];
  for (const view of views) {
    const rivals = views.filter((other) => other !== view && ![view, other].every(({ long }) => COMBINED.has(long)));
    command.addOption(view.conflicts(rivals.map((other) => other.attributeName())));
  }

  command.action(async (words: string[], flags: Flags) => {
    // In `show --diff @locator`, the optional value has taken the locator.
    for (const flag of ["diff", "artifacts"] as const) {
      const value = flags[flag];
      if (words.length === 0 && typeof value === "string" && value.startsWith("@"))
        [words, flags[flag]] = [[value], true];
    }
    const locator = words.find((word) => word.startsWith("@"));
    const misplaced = (locator ? [...filters, ...ofResults] : ofAttempt).find(
      (option) => option.attributeName() in flags && option.long !== "--history",
    );
    if (locator && (misplaced || words.length > 1)) {
      throw new UserError(`A locator names one attempt, so it cannot go with ${misplaced?.long ?? "another name"}.`, {
        fix: `Type: niceeval show ${locator}`,
      });
    }
    if (misplaced) {
      throw new UserError(`${misplaced.long} shows one attempt, so it needs a locator.`, {
        fix: `Find one with: niceeval show\nThen type: niceeval show @LOCATOR ${misplaced.long}`,
      });
    }
    const store = readStore(resultsRoot());
    if (locator && flags.follow) return follow(store, locator, flags);
    // One transaction, so that a run in progress is seen at a single moment.
    const read = store.transaction(() =>
      locator ? attemptView(openAttempt(store, locator), flags) : resultsView(store, words, flags),
    );
    print(explained(store.filename, read), flags);
  });
}

import { type CustomReporter, REPORTER_HOOKS } from "../model/reporter.ts";
import { isFileReporter } from "../project/define/reporters.ts";
import { loadConfig } from "../project/load/modules.ts";
import type { Handlers } from "../protocol/caller.ts";
import type { ReporterCalls } from "../protocol/calls/reporters.ts";

let reporter: CustomReporter = {};

export const reporterCalls: Handlers<ReporterCalls> = {
  async openReporter(index) {
    const { reporters = [] } = await loadConfig();
    reporter = reporters.filter((each): each is CustomReporter => !isFileReporter(each))[index] ?? {};
    return { name: reporter.name, hooks: REPORTER_HOOKS.filter((hook) => reporter[hook]) };
  },
  async report({ hook, argument }) {
    await reporter[hook]?.(argument as never);
    return null;
  },
};

import type { AgentEvent, CanonicalTool } from "../../model/events.ts";

/** Coding agents' and providers' own names for each tool, in lower case and without punctuation. */
const NAMES: Record<Exclude<CanonicalTool, "unknown">, string[]> = {
  file_read: ["read", "readfile", "readmanyfiles", "fileread", "notebookread", "fsread"],
  file_write: ["write", "writefile", "filewrite", "createfile", "fswrite"],
  file_edit: ["edit", "editfile", "fileedit", "multiedit", "notebookedit", "replace", "patch", "applypatch", "fsedit"],
  shell: ["bash", "shell", "powershell", "localshell", "execcommand", "commandexecution", "runshellcommand"],
  web_fetch: ["webfetch"],
  web_search: ["websearch", "googlewebsearch"],
  glob: ["glob", "find"],
  grep: ["grep", "grepsearch", "searchfilecontent"],
  list_dir: ["ls", "list", "listdir", "listdirectory"],
  agent_task: ["task", "agent", "subagent", "spawnagent"],
};

const BY_NAME = new Map(
  Object.entries(NAMES).flatMap(([tool, names]) => names.map((name) => [name, tool as CanonicalTool])),
);

/** Only for tools that an agent or a provider ships: an application's own `list` or `find` means something else. */
export function canonicalTool(name: string): CanonicalTool {
  return BY_NAME.get(name.toLowerCase().replace(/[_.-]/g, "")) ?? "unknown";
}

/** The call of such a tool. */
export function builtInCall(callId: string, name: string, input: unknown, tool = canonicalTool(name)): AgentEvent {
  return { type: "action.called", callId, name, input, tool };
}

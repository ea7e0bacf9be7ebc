/** What the supervisor asks of an executor about sandboxes. */
export interface SandboxCalls {
  /** Removes a sandbox whose provider, or whose credentials, are in project code. */
  destroySandbox(sandbox: { experimentId: string; evalId: string; provider: string; sandboxId: string }): null;
}

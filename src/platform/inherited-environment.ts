// Whether this process has passed its whole environment to code whose reads cannot be seen, such as a child program.
// Results of a pinned agent then depend on every variable, and not only on those that were read by name.

let passedOn = false;

export function noteEnvironmentPassedOn(): void {
  passedOn = true;
}

export function isEnvironmentPassedOn(): boolean {
  return passedOn;
}

import type { Handlers } from "../../protocol/caller.ts";
import type { PlaceCalls } from "../../protocol/calls/places.ts";

interface Claim {
  owner: object;
  most: number;
  grant(nothing: null): void;
}

/** For each key, a line of claims. Those within their limit of the front hold a place, and the rest wait. */
export class Places {
  private readonly lines = new Map<string, Claim[]>();

  callsFor(owner: object): Handlers<PlaceCalls> {
    return {
      takePlace: ({ key, most }) =>
        new Promise((grant) => this.update(key, [...(this.lines.get(key) ?? []), { owner, most, grant }])),
      freePlace: (key) => {
        const line = this.lines.get(key) ?? [];
        const held = line.find((claim) => claim.owner === owner);
        this.update(
          key,
          line.filter((claim) => claim !== held),
        );
        return null;
      },
    };
  }

  freeAll(owner: object): void {
    for (const [key, line] of this.lines)
      this.update(
        key,
        line.filter((claim) => claim.owner !== owner),
      );
  }

  private update(key: string, line: Claim[]): void {
    this.lines.set(key, line);
    for (const [index, { most, grant }] of line.entries()) if (index < most) grant(null);
  }
}

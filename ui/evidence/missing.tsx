import type { ComponentChildren, VNode } from "preact";
import type { EvidenceState } from "../../src/store/read/evidence.ts";
import { Empty, Notice } from "../parts/layout.tsx";

/** Says which pieces of evidence are damaged, so that a gap is not read as nothing having happened. */
export function Damaged({ evidence }: { evidence: Record<string, EvidenceState> }): VNode | null {
  const kinds = Object.keys(evidence).filter((kind) => evidence[kind] === "invalid");
  if (kinds.length === 0) return null;
  return <Notice message={`Damaged evidence (invalid): ${kinds.join(", ")}.`} fix="The rest is shown." />;
}

/** Stands in for evidence that is not there. `children` says why that usually is. */
export function Missing({ state, children }: { state: EvidenceState; children: ComponentChildren }): VNode {
  return <Empty>{state === "invalid" ? "This evidence is damaged (invalid)." : children}</Empty>;
}

import type { VNode } from "preact";
import type { ShownArtifact } from "../../src/analysis/pages/artifacts.ts";
import type { AttemptPage } from "../../src/analysis/pages/attempt.ts";
import { plural } from "../../src/text/format.ts";
import { Card, Loaded } from "../parts/layout.tsx";
import { Media } from "../parts/media.tsx";
import { Text } from "../parts/text.tsx";
import { Virtual } from "../parts/virtual.tsx";
import { useDocument } from "../shell/documents.ts";
import { Missing } from "./missing.tsx";

function Contents({ path, mimeType, text, dataBase64 }: ShownArtifact): VNode {
  if (text !== undefined) return <Text value={text} />;
  if (dataBase64 !== undefined) return <Media name={path} {...{ mimeType, dataBase64 }} />;
  return <span class="muted">It was past the size limit, so it is only listed.</span>;
}

export function Artifacts({ attempt: { summary } }: { attempt: AttemptPage }): VNode {
  return (
    <Card>
      <Loaded answer={useDocument("artifacts", summary.locator)}>
        {({ state, artifacts }) =>
          artifacts.length > 0 ? (
            <Virtual items={artifacts} label="Artifacts" height={200}>
              {(artifact) => (
                <div data-row tabIndex={-1}>
                  <div class="turn inline">
                    <strong class="wrapped">{artifact.path}</strong>
                    <span class="muted end">{plural(artifact.size, "byte")}</span>
                  </div>
                  <div class="padded">
                    <Contents {...artifact} />
                  </div>
                </div>
              )}
            </Virtual>
          ) : (
            <Missing state={state}>This attempt kept no files.</Missing>
          )
        }
      </Loaded>
    </Card>
  );
}

import type { VNode } from "preact";

interface Props {
  name: string;
  mimeType: string;
  dataBase64: string;
}

/** A picture or a sound from an attempt. Any other file can only be saved, so that it never opens as a page. */
export function Media({ name, mimeType, dataBase64 }: Props): VNode {
  const address = (type: string): string => `data:${type};base64,${dataBase64}`;
  if (/^image\/(png|jpeg|gif|webp|avif)$/.test(mimeType))
    return <img class="media" src={address(mimeType)} alt={name} />;
  if (/^audio\/[\w.-]+$/.test(mimeType)) {
    // biome-ignore lint/a11y/useMediaCaption: a recording from an attempt has none
    return <audio class="media" controls src={address(mimeType)} aria-label={name} />;
  }
  return (
    <a href={address("application/octet-stream")} download={name.split("/").at(-1)}>
      Save {name}
    </a>
  );
}

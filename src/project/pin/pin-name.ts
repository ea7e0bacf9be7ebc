/** The names of a pin's two lists. A run's header keeps them as one text. */
export interface PinName {
  files?: string;
  environment?: string;
}

export function joinPinName({ files, environment }: Required<PinName>): string {
  return `${files}-${environment}`;
}

export function splitPinName(name: string | undefined): PinName {
  const [files, environment] = name?.split("-") ?? [];
  return { files, environment };
}

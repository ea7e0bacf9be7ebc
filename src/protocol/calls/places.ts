/** Keeps a limit on calls at once, such as the judge's, across all the executors of one machine. */
export interface PlaceCalls {
  /** Answers once fewer than `most` places are taken under this key. An executor's places are freed when it ends. */
  takePlace(request: { key: string; most: number }): null;
  freePlace(key: string): null;
}

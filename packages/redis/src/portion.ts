/** A reply may hold far more, but one side then idles while the other copies it. */
const BYTES = 2 * 1024 * 1024;
/** Until a reply has told what size they are. A worker with the default concurrency asks for no more anyway. */
const FIRST = 10;

/**
 * Asks for fewer items while they are large, or may be. A claim must read them to learn their sizes, and would read
 * most of them only to put them back.
 */
export class Portion {
  #most = FIRST;

  of({ want, free }: { want: number; free: number }): { want: number; free: number } {
    return { want: Math.min(want, this.#most), free: Math.min(free, this.#most) };
  }

  /** A reply has brought `count` items, whose long texts are `attachments`. */
  note(count: number, attachments: readonly Buffer[] = []): void {
    const bytes = attachments.reduce((sum, { length }) => sum + length, 0);
    if (count > 0) this.#most = Math.ceil((BYTES * count) / bytes);
  }
}

import type { Environment } from '../command.ts';
import type { Stream } from '../terminal.ts';
import { count, duration } from '../text.ts';

/** A run that ends sooner shows no bar. */
const FIRST_DRAW_MS = 500;
const REDRAW_MS = 100;
const BAR_WIDTH = 24;
const CLEAR_LINE = '\r\x1b[K';

const megabytes = (bytes: number): string => count(Math.floor(bytes / 1e6));

/** Draws only on a terminal, and leaves nothing behind. */
export class ProgressBar {
  readonly #stream: Stream;
  readonly #startMs = performance.now();
  #nextDrawMs: number;
  #isShown = false;

  constructor(stream: Stream, env: Environment) {
    this.#stream = stream;
    this.#nextDrawMs = stream.isTTY && env.TERM !== 'dumb' ? FIRST_DRAW_MS : Infinity;
  }

  show(readBytes: number, totalBytes: number | undefined): void {
    const elapsedMs = performance.now() - this.#startMs;
    if (elapsedMs < this.#nextDrawMs) return;
    this.#nextDrawMs = elapsedMs + REDRAW_MS;
    this.#isShown = true;
    const line = totalBytes && readBytes ? barOf(readBytes, totalBytes, elapsedMs) : `${megabytes(readBytes)} MB read`;
    // A line that wrapped could not be drawn over.
    this.#stream.write(CLEAR_LINE + line.slice(0, (this.#stream.columns || Infinity) - 1));
  }

  clear(): void {
    if (this.#isShown) this.#stream.write(CLEAR_LINE);
    this.#isShown = false;
  }
}

function barOf(readBytes: number, totalBytes: number, elapsedMs: number): string {
  // A log may grow while it is read.
  const share = Math.min(1, readBytes / totalBytes);
  const bar = '█'.repeat(Math.round(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
  const left = duration(Math.max(1000, elapsedMs / share - elapsedMs));
  return `${bar} ${Math.floor(share * 100)}% of ${megabytes(totalBytes)} MB, ${left} left`;
}

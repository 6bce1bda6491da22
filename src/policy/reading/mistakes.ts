// Gathers every mistake of a policy, to tell them all at once.

import { HeadgateError } from '../../index.ts';
import { escapeUnprintable } from '../../limits/printable.ts';

interface Place {
  readonly line: number | undefined;
}

const MAX_SHOWN = 100;

export class Mistakes {
  /** What is being read, such as `rules[2]`. It stands in for the line where there is none. */
  part = '';
  /** How many have been added, repeats included. */
  count = 0;
  /** An alias brings its mistakes along each time, so each is kept once. */
  readonly #lines = new Map<string, number>();
  #unshown = 0;

  add({ line }: Place, message: string): undefined {
    this.count++;
    const place = line === undefined ? this.part : `line ${line}`;
    const text = escapeUnprintable(place === '' ? message : `${place}: ${message}`);
    if (this.#lines.size < MAX_SHOWN) this.#lines.set(text, line ?? 0);
    else if (!this.#lines.has(text)) this.#unshown++;
    return undefined;
  }

  /** Runs one of the library's own checks, and keeps what it throws. */
  attempt<Result>(place: Place, check: () => Result): Result | undefined {
    try {
      return check();
    } catch (error) {
      if (!(error instanceof HeadgateError)) throw error;
      return this.add(place, error.message);
    }
  }

  toError(fileName: string | undefined): HeadgateError {
    const shown = [...this.#lines].sort(([, a], [, b]) => a - b).map(([text]) => text);
    const total = shown.length + this.#unshown;
    if (this.#unshown > 0) shown.push(`and ${this.#unshown} more.`);
    const subject = fileName === undefined ? 'The policy' : escapeUnprintable(fileName);
    const heading = `${subject} has ${total === 1 ? 'a mistake' : `${total} mistakes`}:`;
    return new HeadgateError('INVALID_CONFIG', [heading, ...shown].join('\n  '));
  }
}

// Reads several files side by side, so that their requests come roughly in order of time.

import type { Entry } from './entry.ts';
import { LogFile } from './log-file.ts';
import type { Settings } from './options.ts';
import type { Source } from './sources.ts';
import { Tally } from './tally.ts';

/**
 * A file's turn comes with the earliest of its next requests, this many. So a wild time cannot hold a file back, and
 * no file runs further ahead of the others than this.
 */
const TURN_LENGTH = 16;

class Cursor {
  readonly source: Source;
  rank = 0;
  /** `Infinity` once the file has ended. */
  nextMs = Infinity;
  /** A file is open only from its first turn to its last. */
  file: LogFile | undefined;
  entries: Entry[] = [];
  at = 0;

  constructor(source: Source) {
    this.source = source;
  }

  get isLow(): boolean {
    return this.entries.length - this.at < TURN_LENGTH;
  }

  async fill(file: LogFile): Promise<void> {
    this.file = file;
    this.entries = this.entries.slice(this.at).concat(await file.read(TURN_LENGTH));
    this.at = 0;
  }

  takeTurn(taken: Entry[]): void {
    for (const end = Math.min(this.at + TURN_LENGTH, this.entries.length); this.at < end; this.at++) {
      this.entries[this.at].fileRank = this.rank;
      taken.push(this.entries[this.at]);
    }
  }

  lookAhead(): void {
    this.nextMs = Infinity;
    const end = Math.min(this.at + TURN_LENGTH, this.entries.length);
    for (let at = this.at; at < end; at++) this.nextMs = Math.min(this.nextMs, this.entries[at].timeMs);
  }
}

export class Merge {
  private readonly settings: Settings;
  private readonly tally: Tally;
  /** By rank. */
  private readonly cursors: Cursor[];
  /** Those that have not ended, with the next turn last. */
  private waiting: Cursor[] = [];

  constructor(sources: readonly Source[], settings: Settings, tally: Tally) {
    this.settings = settings;
    this.tally = tally;
    this.cursors = sources.map((source) => new Cursor(source));
  }

  nameOf(entry: Entry): string {
    return this.cursors[entry.fileRank].source.name;
  }

  /** Finds when each file begins, which also finds any that cannot be understood. */
  async start(): Promise<void> {
    for (const cursor of this.cursors) {
      const isGlance = this.cursors.length > 1 && cursor.source.sizeBytes !== undefined;
      await cursor.fill(new LogFile(cursor.source, this.settings, isGlance ? new Tally() : this.tally));
      cursor.lookAhead();
      if (!isGlance) continue;
      await cursor.file?.close();
      cursor.file = undefined;
      cursor.entries = [];
    }
    this.cursors.sort((a, b) => a.nextMs - b.nextMs || 0);
    this.cursors.forEach((cursor, rank) => {
      cursor.rank = rank;
    });
    this.waiting = this.cursors.toReversed();
  }

  /** The requests of the next turns, until a file has had to be read. `undefined` once all have ended. */
  async next(): Promise<Entry[] | undefined> {
    const taken: Entry[] = [];
    for (let cursor = this.waiting.pop(); cursor !== undefined; cursor = this.waiting.pop()) {
      if (cursor.file === undefined) await cursor.fill(new LogFile(cursor.source, this.settings, this.tally));
      cursor.takeTurn(taken);
      const mustRead = cursor.isLow;
      if (mustRead) await cursor.fill(cursor.file as LogFile);
      cursor.lookAhead();
      if (cursor.entries.length > 0) this.enqueue(cursor);
      else cursor.file = undefined;
      if (mustRead) return taken;
    }
    return undefined;
  }

  async close(): Promise<void> {
    for (const cursor of this.cursors) await cursor.file?.close();
  }

  private enqueue(cursor: Cursor): void {
    let [low, high] = [0, this.waiting.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const other = this.waiting[middle];
      if ((other.nextMs - cursor.nextMs || other.rank - cursor.rank) > 0) low = middle + 1;
      else high = middle;
    }
    this.waiting.splice(low, 0, cursor);
  }
}

import { DAY_MS } from '../../limits/duration.ts';
import type { Entry } from './entry.ts';
import { LATE, type Skip, STRAY_TIME } from './reasons.ts';

/** A few requests this far before or after all the others have a broken clock's times. */
const STRAY_GAP_MS = 366 * DAY_MS;
const MAX_STRAYS = 10;
/** How many times more the others must be. */
const STRAY_ODDS = 4;

/** The sort is stable, so a file's ties stay in the order of its lines. */
const byTime = (a: Entry, b: Entry): number => a.timeMs - b.timeMs || a.fileRank - b.fileRank;

/** Holds back the latest requests, so that one which comes late can still be put before them. */
export class OrderWindow {
  private readonly places: number;
  private readonly leaveOut: (entry: Entry, skip: Skip) => void;
  private held: Entry[] = [];
  private heldWeight = 0;
  private released = 0;
  private releasedUntilMs = -Infinity;

  constructor(places: number, leaveOut: (entry: Entry, skip: Skip) => void) {
    this.places = places;
    this.leaveOut = leaveOut;
  }

  /** Takes requests, and gives back in order those that no longer fit. */
  add(entries: readonly Entry[]): Entry[] {
    for (const entry of entries) {
      if (entry.timeMs < this.releasedUntilMs) {
        this.leaveOut(entry, LATE);
      } else {
        this.held.push(entry);
        this.heldWeight += entry.weight;
      }
    }
    // Sorting what is nearly in order costs one pass, so it waits until that pays for many requests.
    if (this.heldWeight <= this.places * 1.25) return [];
    this.sort();
    let count = 0;
    while (count < this.held.length && this.heldWeight - this.held[count].weight >= this.places) {
      this.heldWeight -= this.held[count++].weight;
    }
    return this.release(count);
  }

  /** Gives all that are left. */
  end(): Entry[] {
    this.sort();
    this.dropStrays(this.held.length - this.straysAmong(this.held.slice(-MAX_STRAYS - 1).reverse()), this.held.length);
    return this.release(this.held.length);
  }

  private sort(): void {
    this.held.sort(byTime);
    if (this.released === 0) this.dropStrays(0, this.straysAmong(this.held.slice(0, MAX_STRAYS + 1)));
  }

  /** How many are strays, of the requests at one end of the log, given from that end inwards. */
  private straysAmong(edge: readonly Entry[]): number {
    const most = Math.min(edge.length - 1, Math.floor((this.released + this.held.length) / (STRAY_ODDS + 1)));
    for (let count = most; count > 0; count--) {
      if (Math.abs(edge[count].timeMs - edge[count - 1].timeMs) > STRAY_GAP_MS) return count;
    }
    return 0;
  }

  private dropStrays(start: number, end: number): void {
    for (const entry of this.held.splice(start, end - start)) {
      this.heldWeight -= entry.weight;
      this.leaveOut(entry, STRAY_TIME);
    }
  }

  private release(count: number): Entry[] {
    const entries = this.held.splice(0, count);
    this.released += count;
    this.releasedUntilMs = entries.at(-1)?.timeMs ?? this.releasedUntilMs;
    return entries;
  }
}

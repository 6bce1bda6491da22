// A policy that follows its file.
import { configError } from '../http/core/options.ts';
import type { HeadgateError } from '../index.ts';
import { afterMs, detached, monotonicMs, unref } from '../runtime.ts';
import { mayBeCut, signOfCut } from './cut-short.ts';
import { Disk } from './disk.ts';
import { LivePolicy } from './live.ts';
import { readRuleSet } from './read.ts';
import { tell } from './tell.ts';
import type { RuleSet } from './types.ts';

export interface FileOptions {
  readonly watch?: boolean | undefined;
  /** Throws to refuse a policy, at the first load and at each reload. */
  readonly check?: ((next: RuleSet) => void) | undefined;
  readonly onReload?: ((next: RuleSet) => void) | undefined;
  readonly onError?: ((error: HeadgateError) => void) | undefined;
}

/** Polled, since file events miss a swapped link, and never come on many network and container mounts. */
const POLL_MS = 100;
/** How long a file must stay the same before it is judged. */
const SETTLE_MS = 150;
/** The same, for one that is wrong or may be unfinished: as long as still lets a change apply within 2 s. */
const DOUBTFUL_SETTLE_MS = 1200;

/** What one state of the file would do to the policy. */
type Candidate = { readonly text: string; readonly ruleSet: RuleSet } | { readonly error: HeadgateError };

/** A state of the file that has not been acted on. */
interface Change {
  readonly stamp: string;
  readonly sinceMs: number;
  candidate?: Candidate;
}

export class PolicyFile extends LivePolicy {
  readonly #disk: Disk;
  readonly #options: FileOptions;
  /** Of the policy in force. */
  #text: string;
  /** Of the file when it was last acted on. */
  #stamp: string;
  #change: Change | undefined;
  #hasFailed = false;
  #isWatching: boolean;

  constructor(path: string | URL, options: FileOptions = {}) {
    const disk = new Disk(path);
    // Taken first, so that a write during the read shows as a change.
    const stamp = disk.stamp();
    const text = disk.read();
    super(readRuleSet(text, disk.name));
    options.check?.(this.current);
    this.#disk = disk;
    this.#options = options;
    this.#text = text;
    this.#stamp = stamp;
    this.#isWatching = options.watch === true;
    if (this.#isWatching) detached(() => this.#pollSoon());
  }

  /** Reads the file now, and says whether it is in force. Never throws. */
  reload(): boolean {
    const stamp = this.#disk.stamp();
    return this.#apply(this.#read(), stamp);
  }

  override close(): void {
    this.#isWatching = false;
  }

  #pollSoon(): void {
    const poll = async () => {
      const stamp = await this.#disk.stampLater();
      if (!this.#isWatching) return;
      this.#consider(stamp);
      this.#pollSoon();
    };
    unref(afterMs(POLL_MS, poll));
  }

  #consider(stamp: string): void {
    if (stamp === this.#stamp) this.#change = undefined;
    else if (stamp !== this.#change?.stamp) this.#change = { stamp, sinceMs: monotonicMs() };
    const change = this.#change;
    if (change === undefined || monotonicMs() - change.sinceMs < SETTLE_MS) return;
    change.candidate ??= this.#read();
    const { candidate } = change;
    const isDoubtful = 'error' in candidate || mayBeCut(candidate.text);
    if (isDoubtful && monotonicMs() - change.sinceMs < DOUBTFUL_SETTLE_MS) return;
    // It may have been written to while it was read.
    if (this.#disk.stamp() !== stamp) return;
    if ('text' in candidate && candidate.text === this.#text && !this.#hasFailed) this.#stamp = stamp;
    else this.#apply(candidate, stamp);
  }

  #read(): Candidate {
    try {
      const text = this.#disk.read();
      if (text === this.#text) return { text, ruleSet: this.current };
      const ruleSet = readRuleSet(text, this.#disk.name);
      const sign = signOfCut(text, this.#text);
      if (sign !== undefined) throw configError(`${this.#disk.name} looks half-written: ${sign}.`);
      this.#options.check?.(ruleSet);
      return { text, ruleSet };
    } catch (error) {
      return { error: error as HeadgateError };
    }
  }

  #apply(candidate: Candidate, stamp: string): boolean {
    const { onReload, onError = warn } = this.#options;
    this.#stamp = stamp;
    this.#hasFailed = 'error' in candidate;
    if ('error' in candidate) {
      void tell(() => onError(candidate.error));
      return false;
    }
    this.#text = candidate.text;
    this.current = candidate.ruleSet;
    void tell(() => onReload?.(candidate.ruleSet));
    return true;
  }
}

function warn(error: Error): void {
  console.warn(`headgate: the last good policy stays in force. ${error.message}`);
}

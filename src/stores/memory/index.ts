import { checkCount, checkOptions } from '../../limits/check.ts';
import { ALLOWED, type Backend, type Entry, NEEDS_PERMIT, type Outcome } from '../backend.ts';
import { checkClock, timeOn } from '../clock.ts';
import type { Clock, Store } from '../types.ts';
import { Space } from './space.ts';
import { blankOutcome, CHECK, MemoryTable, REFUSE, SPEND } from './table.ts';

export interface MemoryStoreOptions {
  /** Default: the system's. */
  clock?: Clock | undefined;
  /** The most keys to keep; a long key counts as several. Default: 1,000,000. */
  maxKeys?: number | undefined;
}

const DEFAULT_MAX_KEYS = 1_000_000;

export class MemoryStore implements Backend {
  readonly kind = 'memory';
  readonly instances = 1;
  readonly isDown = false;
  readonly clock: Clock | undefined;
  readonly #space: Space;
  readonly #tables = new Map<string, MemoryTable>();

  constructor(clock: Clock | undefined, maxKeys: number = DEFAULT_MAX_KEYS) {
    this.clock = clock;
    this.#space = new Space(clock, maxKeys);
  }

  table(name: string | undefined): MemoryTable {
    if (name === undefined) return new MemoryTable(this.#space, this.clock);
    if (!this.#tables.has(name)) this.#tables.set(name, new MemoryTable(this.#space, this.clock));
    return this.#tables.get(name) as MemoryTable;
  }

  /** The entries may be on any memory stores, since nothing else runs in between. */
  decide(entries: readonly Entry[]): Outcome[] {
    const timesMs = entries.map(({ table }) => timeOn((table as MemoryTable).clock));
    const outcomes = entries.map(blankOutcome);
    const decideAll = (pass: number): Outcome[] =>
      entries.map(({ table, key, call }, index) =>
        (table as MemoryTable).decide(key, call, timesMs[index], pass, outcomes[index]),
      );
    if (entries.length === 1) return decideAll(SPEND);
    if (decideAll(CHECK).some(({ verdict }) => verdict === NEEDS_PERMIT)) return outcomes;
    const passes = outcomes.every(({ verdict }, index) => verdict === ALLOWED || entries[index].call.isShadow);
    return decideAll(passes ? SPEND : REFUSE);
  }

  async close(): Promise<void> {}
}

/** A store in this process's memory. It frees idle keys and never holds the process open. */
export function memoryStore(options: MemoryStoreOptions = {}): Store {
  checkOptions(options, ['clock', 'maxKeys'], 'memoryStore', 'INVALID_CONFIG');
  const { maxKeys = DEFAULT_MAX_KEYS } = options;
  return new MemoryStore(checkClock(options.clock), checkCount(maxKeys, 'maxKeys', 'INVALID_CONFIG', 1));
}

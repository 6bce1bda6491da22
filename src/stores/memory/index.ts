import { checkCount, checkOptions } from '../../limits/check.ts';
import type { Outcome } from '../../rules/call.ts';
import { blankOutcome, decideJointly } from '../../rules/decide.ts';
import type { Backend, Entry } from '../backend.ts';
import { checkClock, timeOn } from '../clock.ts';
import type { Clock, Store } from '../types.ts';
import { Space } from './space.ts';
import { MemoryTable } from './table.ts';

export interface MemoryStoreOptions {
  /** Default: the system's. */
  clock?: Clock | undefined;
  /** The most keys to keep; a long key counts as several. Default: 1,000,000. */
  maxKeys?: number | undefined;
}

const DEFAULT_MAX_KEYS = 1_000_000;

export class MemoryStore implements Backend {
  readonly kind = 'memory';
  readonly isShared = false;
  readonly instances = 1;
  readonly isDown = false;
  readonly isClosed = false;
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

  /** Nothing else runs during a decision, so it may span any stores of this process. */
  canDecideWith(other: Backend): boolean {
    return !other.isShared;
  }

  decide(entries: readonly Entry[]): Outcome[] {
    const timed = entries.map(({ table, key, call }) => {
      const { clock } = table as MemoryTable;
      return { table: table as MemoryTable, key, call, clockMs: timeOn(clock) };
    });
    return decideJointly(timed, ({ table, key, call, clockMs }, pass) =>
      table.decide(key, call, clockMs, pass, blankOutcome()),
    );
  }

  async close(): Promise<void> {}
}

/** A store in this process's memory. It frees idle keys and never holds the process open. */
export function memoryStore(options: MemoryStoreOptions = {}): Store {
  checkOptions(options, ['clock', 'maxKeys'], 'memoryStore', 'INVALID_CONFIG');
  const { maxKeys = DEFAULT_MAX_KEYS } = options;
  return new MemoryStore(checkClock(options.clock), checkCount(maxKeys, 'maxKeys', 'INVALID_CONFIG', 1));
}

import { checkBoolean, checkCount, checkOptions } from '../../limits/check.ts';
import type { Outcome } from '../../rules/call.ts';
import { blankOutcome, decideJointly } from '../../rules/decide.ts';
import type { Backend, Entry } from '../backend.ts';
import { checkClock, timeOn } from '../clock.ts';
import { TablesByName } from '../tables.ts';
import type { Clock, Store } from '../types.ts';
import { warnIfOneOfSeveral } from './several-processes.ts';
import { Space } from './space.ts';
import { MemoryTable } from './table.ts';

/** The options of `memoryStore`. */
export interface MemoryStoreOptions {
  /** Default: the system's. */
  clock?: Clock | undefined;
  /** The most keys to keep; a long key counts as several. Default: 1,000,000. */
  maxKeys?: number | undefined;
  /** Says that each worker of a cluster is meant to count apart, which stops the warning about that. */
  perProcess?: boolean | undefined;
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
  readonly #isPerProcess: boolean;
  /** The space holds a table for as long as it has usage, so that outlives its limiters. */
  readonly #tables = new TablesByName(() => new MemoryTable(this.#space, this.clock));

  constructor({ clock, maxKeys = DEFAULT_MAX_KEYS, perProcess = false }: MemoryStoreOptions) {
    this.#isPerProcess = perProcess;
    this.clock = clock;
    this.#space = new Space(clock, maxKeys);
  }

  table(name: string | undefined): MemoryTable {
    if (!this.#isPerProcess) warnIfOneOfSeveral();
    return name === undefined ? new MemoryTable(this.#space, this.clock) : this.#tables.get(name);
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
  checkOptions(options, ['clock', 'maxKeys', 'perProcess'], 'memoryStore', 'INVALID_CONFIG');
  const { clock, maxKeys, perProcess } = options;
  checkClock(clock);
  if (maxKeys !== undefined) checkCount(maxKeys, 'maxKeys', 'INVALID_CONFIG', 1);
  if (perProcess !== undefined) checkBoolean(perProcess, 'perProcess', 'INVALID_CONFIG');
  return new MemoryStore({ clock, maxKeys, perProcess });
}

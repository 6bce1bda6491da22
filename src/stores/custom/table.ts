import type { Plan } from '../../algorithms/plan.ts';
import { escapeText, unescapeText } from '../../limits/escape.ts';
import type { Adjustment } from '../../rules/adjust.ts';
import { block, unblock } from '../../rules/blocks.ts';
import type { Call, Outcome } from '../../rules/call.ts';
import { type HistoryEntry, type HistoryQuery, historyOf } from '../../rules/history.ts';
import { mergeLimits, storedLimitsOf, storeLimits } from '../../rules/limits.ts';
import type { StoredLimits, StoredPart } from '../../rules/record.ts';
import { hasUsage } from '../../rules/slots.ts';
import type { Table } from '../backend.ts';
import type { RecordName } from '../shared/aftercare.ts';
import { isRenewal } from '../shared/corrections.ts';
import type { Corrector } from '../shared/corrector.ts';
import type { DenyCache } from '../shared/deny-cache.ts';
import type { KeySpeller } from '../shared/key-speller.ts';
import { pagesOfIds } from './listing.ts';
import type { Work } from './operation.ts';
import type { Queue } from './queue.ts';
import { adjusting, changing, decidingInTurn, reading } from './work.ts';

/** All but printable ASCII, and `%`. Some databases ignore a trailing space. */
const UNSAFE_IN_KEY = /[^!-$&-~]/g;

/** What a store's tables share. */
export interface Link {
  /** Starts its error messages. */
  readonly name: string;
  readonly speller: KeySpeller;
  readonly queue: Queue;
  readonly corrector: Corrector;
  readonly denyCache: DenyCache | undefined;
}

export const recordNameOf = (id: string): RecordName => ({ key: id, shard: 0 });

/** One limiter name's records behind a driver. */
export class DriverTable implements Table {
  readonly #link: Link;
  readonly #prefix: string;

  constructor(link: Link, name: string) {
    this.#link = link;
    this.#prefix = `${escapeText(name)}:`;
  }

  /** Part of the stored format. */
  idOf(key: string): string {
    return this.#prefix + escapeText(this.spell(key), UNSAFE_IN_KEY);
  }

  spell(key: string): string {
    return this.#link.speller.spell(key);
  }

  async decideInTurn(key: string, calls: readonly Call[]): Promise<Outcome[]> {
    const { queue, corrector } = this.#link;
    const id = this.idOf(key);
    return queue.request(decidingInTurn(id, calls), corrector.aftercareInTurn(recordNameOf(id), calls));
  }

  adjust(key: string, adjustment: Adjustment): Promise<void> {
    const id = this.idOf(key);
    if (isRenewal(adjustment)) return this.#change(adjusting(id, adjustment));
    return this.#link.corrector.correct(recordNameOf(id), adjustment);
  }

  reset(key: string): Promise<void> {
    return this.#change(changing(this.idOf(key), (record) => record.erase()));
  }

  block(key: string, durationMs: number): Promise<void> {
    return this.#change(changing(this.idOf(key), (record, clockMs) => block(record, durationMs, clockMs)));
  }

  unblock(key: string): Promise<void> {
    return this.#change(changing(this.idOf(key), unblock));
  }

  setLimits(key: string, plan: Plan | undefined, ttlMs: number): Promise<void> {
    return this.#change(changing(this.idOf(key), (record, clockMs) => storeLimits(record, plan, ttlMs, clockMs)));
  }

  mergeLimits(key: string, merges: readonly StoredPart[], ttlMs: number): Promise<boolean> {
    return this.#change(changing(this.idOf(key), (record, clockMs) => mergeLimits(record, merges, ttlMs, clockMs)));
  }

  getLimits(key: string): Promise<StoredLimits | undefined> {
    return this.#link.queue.request(reading(this.idOf(key), storedLimitsOf));
  }

  history(key: string, query: HistoryQuery): Promise<HistoryEntry[] | undefined> {
    return this.#link.queue.request(reading(this.idOf(key), (record, clockMs) => historyOf(record, query, clockMs)));
  }

  hasUsage(key: string): Promise<boolean> {
    return this.#link.queue.request(reading(this.idOf(key), hasUsage));
  }

  async *keys(): AsyncGenerator<string[]> {
    const { queue, name } = this.#link;
    for await (const ids of pagesOfIds(queue, name, this.#prefix)) {
      yield ids.flatMap((id) => {
        const key = unescapeText(id.slice(this.#prefix.length));
        // Else it was written without the `keySecret`, or is not ours.
        return key !== '' && this.idOf(key) === id ? key : [];
      });
    }
  }

  async #change<Result>(work: Work<Result>): Promise<Result> {
    const { denyCache, queue } = this.#link;
    const send = (): Promise<Result> => queue.request(work);
    return denyCache ? denyCache.change(work.ids[0], send) : send();
  }
}

import type { Plan } from '../../algorithms/plan.ts';
import { escapeText, unescapeText } from '../../limits/escape.ts';
import { type Adjustment, ALLOWED, type Call, type Outcome, refundOf, type Table } from '../backend.ts';
import type { Clock, HistoryEntry } from '../types.ts';
import { type Command, newerFormatError, type Place } from './batch.ts';
import type { DenyCache } from './deny-cache.ts';
import type { KeyNames } from './keys.ts';
import type { Router } from './router.ts';
import { Code, labelOnWire, NEWER_FORMAT, type Reader, spanOnWire, storedPlanOnWire } from './wire.ts';

/** What a store's tables share. */
export interface Link {
  readonly names: KeyNames;
  readonly router: Router;
  readonly clock: Clock | undefined;
  readonly denyCache: DenyCache | undefined;
}

/** One limiter name's records in Redis. */
export class RedisTable implements Table {
  readonly #link: Link;
  /** `prefix:{tag}:name:` for each shard. */
  readonly #prefixes: readonly string[];
  #lastKey = '';
  #lastPlace: Place | undefined;

  constructor(link: Link, name: string) {
    this.#link = link;
    this.#prefixes = link.names.shardPrefixes.map((prefix) => `${prefix}${escapeText(name)}:`);
  }

  placeOf(key: string): Place {
    // A flood comes on one key, and a name that is already built need not be hashed again.
    if (key === this.#lastKey) return this.#lastPlace as Place;
    const { names } = this.#link;
    const spelled = names.spell(key);
    const shard = names.shardOf(spelled);
    this.#lastKey = key;
    this.#lastPlace = { key: this.#prefixes[shard] + spelled, shard };
    return this.#lastPlace;
  }

  async decideInTurn(key: string, calls: readonly Call[]): Promise<Outcome[]> {
    let isAbandoned = false;
    const read = (reader: Reader): Outcome[] | Error => {
      const outcomes: Outcome[] = [];
      for (const call of calls) {
        const outcome = reader.outcome(call);
        if (outcome.verdict === NEWER_FORMAT) return newerFormatError();
        outcomes.push(outcome);
        if (outcome.verdict !== ALLOWED) break;
        // The reply is late, so these waiters will ask again, and must not pay twice.
        if (isAbandoned) this.adjust(key, refundOf(call, outcome, false), true).catch(() => {});
      }
      return outcomes;
    };
    try {
      return await this.#link.router.request(this.placeOf(key), undefined, {
        write: (keyIndex, batch) => [Code.IN_TURN, keyIndex, ...calls.map((call) => batch.callNumber(call))],
        read,
      });
    } finally {
      isAbandoned = true;
    }
  }

  adjust(key: string, { charged, changes, liftsBlock, label }: Adjustment, isInsistent = false): Promise<void> {
    const write: Command['write'] = (keyIndex, batch) => [
      Code.ADJUST,
      keyIndex,
      batch.planNumber(charged.plan),
      liftsBlock,
      labelOnWire(label),
      ...changes.flatMap((change, index) => [change, charged.gauges[index].run, charged.gauges[index].mark]),
    ];
    return this.#change(key, write, isInsistent);
  }

  reset(key: string): Promise<void> {
    return this.#change(key, (keyIndex) => [Code.RESET, keyIndex]);
  }

  block(key: string, durationMs: number): Promise<void> {
    return this.#change(key, (keyIndex) => [Code.BLOCK, keyIndex, spanOnWire(durationMs)]);
  }

  unblock(key: string): Promise<void> {
    return this.#change(key, (keyIndex) => [Code.UNBLOCK, keyIndex]);
  }

  setLimits(key: string, plan: Plan | undefined, ttlMs: number): Promise<void> {
    const text = plan !== undefined && storedPlanOnWire(plan);
    return this.#change(key, (keyIndex) => [Code.SET_LIMITS, keyIndex, text, spanOnWire(ttlMs)]);
  }

  getLimits(key: string): Promise<Plan | undefined> {
    return this.#ask(
      this.placeOf(key),
      (keyIndex) => [Code.GET_LIMITS, keyIndex],
      (reader) => reader.storedPlan(),
    );
  }

  history(key: string, plan: Plan, max: number, offset: number): Promise<HistoryEntry[] | undefined> {
    const write: Command['write'] = (keyIndex, batch) => [Code.HISTORY, keyIndex, batch.planNumber(plan), max, offset];
    return this.#ask(this.placeOf(key), write, (reader) => {
      const length = reader.number();
      if (length < 0) return undefined;
      return Array.from({ length }, () => {
        const entry = { at: reader.number(), cost: reader.number() };
        const label = reader.next();
        return typeof label === 'string' ? { ...entry, label: unescapeText(label.slice(1)) } : entry;
      });
    });
  }

  #ask<Result>(
    place: Place,
    write: Command['write'],
    read: (reader: Reader) => Result,
    isInsistent = false,
  ): Promise<Result> {
    return this.#link.router.request(place, undefined, {
      isInsistent,
      write,
      read: (reader) => (reader.number() === NEWER_FORMAT ? newerFormatError() : read(reader)),
    });
  }

  async #change(key: string, write: Command['write'], isInsistent = false): Promise<void> {
    const place = this.placeOf(key);
    const { denyCache } = this.#link;
    denyCache?.forget(place.key);
    try {
      await this.#ask(place, write, () => undefined, isInsistent);
    } finally {
      // Again, since a refusal that was already on its way may have been noted meanwhile.
      denyCache?.forget(place.key);
    }
  }
}

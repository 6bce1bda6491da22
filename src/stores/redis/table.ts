import type { Plan } from '../../algorithms/plan.ts';
import { escapeText } from '../../limits/escape.ts';
import type { Adjustment } from '../../rules/adjust.ts';
import type { Call, Outcome } from '../../rules/call.ts';
import type { HistoryEntry, HistoryQuery } from '../../rules/history.ts';
import type { StoredLimits, StoredPart } from '../../rules/record.ts';
import type { Table } from '../backend.ts';
import type { RecordName } from '../shared/aftercare.ts';
import { isRenewal } from '../shared/corrections.ts';
import type { Corrector } from '../shared/corrector.ts';
import type { DenyCache } from '../shared/deny-cache.ts';
import type { Clock } from '../types.ts';
import * as commands from './commands.ts';
import type { KeyNames } from './keys.ts';
import type { Command } from './operation.ts';
import { calendarKeysOf, calendarsStoredOn, rememberCalendars } from './periods.ts';
import type { Router } from './router.ts';
import { Scan } from './scan.ts';

/** What a store's tables share. */
export interface Link {
  readonly names: KeyNames;
  readonly router: Router;
  readonly corrector: Corrector;
  readonly clock: Clock | undefined;
  readonly denyCache: DenyCache | undefined;
}

/** One limiter name's records in Redis. */
export class RedisTable implements Table {
  readonly #link: Link;
  readonly #escapedName: string;
  /** `prefix:{tag}:name:` for each shard. */
  readonly #prefixes: readonly string[];
  #lastKey = '';
  #lastRecordName: RecordName | undefined;

  constructor(link: Link, name: string) {
    this.#link = link;
    this.#escapedName = escapeText(name);
    this.#prefixes = link.names.shardPrefixes.map((prefix) => `${prefix}${this.#escapedName}:`);
  }

  recordNameOf(key: string): RecordName {
    // A flood comes on one key, and a name that is already built need not be hashed again.
    if (key === this.#lastKey) return this.#lastRecordName as RecordName;
    const { names } = this.#link;
    const spelled = names.speller.spell(key);
    const shard = names.shardOf(spelled);
    this.#lastKey = key;
    this.#lastRecordName = { key: this.#prefixes[shard] + spelled, shard };
    return this.#lastRecordName;
  }

  async decideInTurn(key: string, calls: readonly Call[]): Promise<Outcome[]> {
    const { router, corrector } = this.#link;
    const recordName = this.recordNameOf(key);
    const aftercare = corrector.aftercareInTurn(recordName, calls);
    return router.request(recordName, undefined, commands.decideInTurn(calls), aftercare);
  }

  adjust(key: string, adjustment: Adjustment): Promise<void> {
    if (isRenewal(adjustment)) return this.#change(key, commands.adjust(adjustment));
    return this.#link.corrector.correct(this.recordNameOf(key), adjustment);
  }

  reset(key: string): Promise<void> {
    return this.#change(key, commands.reset());
  }

  block(key: string, durationMs: number): Promise<void> {
    return this.#change(key, commands.block(durationMs));
  }

  unblock(key: string): Promise<void> {
    return this.#change(key, commands.unblock());
  }

  setLimits(key: string, plan: Plan | undefined, ttlMs: number): Promise<void> {
    rememberCalendars(this.recordNameOf(key).key, calendarKeysOf(plan ? [plan] : []));
    return this.#change(key, commands.setLimits(plan, ttlMs));
  }

  mergeLimits(key: string, merges: readonly StoredPart[], ttlMs: number): Promise<boolean> {
    const recordKey = this.recordNameOf(key).key;
    rememberCalendars(recordKey, [...calendarKeysOf(merges.map(({ plan }) => plan)), ...calendarsStoredOn(recordKey)]);
    return this.#change(key, commands.mergeLimits(merges, ttlMs));
  }

  getLimits(key: string): Promise<StoredLimits<StoredPart> | undefined> {
    return this.#ask(key, commands.getLimits());
  }

  async history(key: string, { plan, max, offset }: HistoryQuery): Promise<HistoryEntry[] | undefined> {
    let page = await this.#ask(key, commands.history(plan, max, { offset }));
    const entries = page?.entries;
    while (entries !== undefined && page?.next !== undefined) {
      page = await this.#ask(key, commands.history(plan, max - entries.length, page.next));
      entries.push(...(page?.entries ?? []));
    }
    return entries;
  }

  spell(key: string): string {
    return this.#link.names.speller.spell(key);
  }

  hasUsage(key: string): Promise<boolean> {
    return this.#ask(key, commands.hasUsage());
  }

  async *keys(): AsyncGenerator<string[]> {
    const { router, names } = this.#link;
    for await (const page of new Scan(router, names.shardPrefixes, this.#escapedName).pages()) {
      yield page.flatMap((name) => {
        const key = name.slice(name.indexOf('}:') + `}:${this.#escapedName}:`.length);
        // Else it is another limiter's, or was written with other `shards` or without the `keySecret`.
        return key !== '' && this.recordNameOf(key).key === name ? key : [];
      });
    }
  }

  #ask<Result>(key: string, command: Command<Result>): Promise<Result> {
    return this.#link.router.request(this.recordNameOf(key), undefined, command);
  }

  async #change<Result>(key: string, command: Command<Result>): Promise<Result> {
    const recordName = this.recordNameOf(key);
    const { denyCache, router } = this.#link;
    const send = (): Promise<Result> => router.request(recordName, undefined, command);
    return denyCache ? denyCache.change(recordName.key, send) : send();
  }
}

import type { Backend, Entry, Outcome } from '../backend.ts';
import { timeOn } from '../clock.ts';
import type { Clock } from '../types.ts';
import { decideRunByRun, runsOf } from './across-shards.ts';
import { newerFormatError, type Place } from './batch.ts';
import type { DenyCache } from './deny-cache.ts';
import { CANNOT_JOIN } from './lane.ts';
import { type Link, RedisTable } from './table.ts';
import { Code, NEWER_FORMAT } from './wire.ts';

const placeOf = ({ table, key }: Entry): Place => (table as RedisTable).placeOf(key);

export class RedisStore implements Backend {
  readonly kind = 'redis';
  readonly clock: Clock | undefined;
  readonly instances: number;
  readonly #link: Link;
  readonly #tables = new Map<string, RedisTable>();

  constructor(link: Link, instances: number) {
    this.clock = link.clock;
    this.instances = instances;
    this.#link = link;
  }

  get isDown(): boolean {
    return this.#link.router.health.isAnyDown;
  }

  /** `createLimiter` has made sure of the name. */
  table(name = ''): RedisTable {
    if (!this.#tables.has(name)) this.#tables.set(name, new RedisTable(this.#link, name));
    return this.#tables.get(name) as RedisTable;
  }

  decide(entries: readonly Entry[]): Promise<(Outcome | undefined)[]> {
    const { denyCache } = this.#link;
    return denyCache ? this.#decideBehind(denyCache, entries) : this.#decide(entries);
  }

  close(): Promise<void> {
    return this.#link.router.idle();
  }

  async #decideBehind(cache: DenyCache, entries: readonly Entry[]): Promise<(Outcome | undefined)[]> {
    const keys = entries.map((entry) => placeOf(entry).key);
    const askedMs = timeOn(this.clock);
    const recalled = entries.map(({ call }, index) => cache.recall(keys[index], call, askedMs));
    if (recalled.some((outcome) => outcome !== undefined)) return recalled;
    // In a callback, so that it comes before the `forget` of any change that was sent after these calls.
    return this.#decide(entries).then((outcomes) => {
      for (const [index, outcome] of outcomes.entries()) cache.note(keys[index], entries[index].call, outcome, askedMs);
      return outcomes;
    });
  }

  #decide(entries: readonly Entry[]): Promise<Outcome[]> {
    if (entries.length === 1) return this.#link.router.request(placeOf(entries[0]), entries[0].call);
    return this.#decideSeveral(entries);
  }

  async #decideSeveral(entries: readonly Entry[]): Promise<Outcome[]> {
    const { router } = this.#link;
    const decideRuns = (runs: Entry[][]): Promise<Outcome[]> => decideRunByRun(runs, (run) => this.#decide(run));
    router.addWork(1);
    try {
      const wasSharded = router.isSharded;
      const runs = wasSharded ? runsOf(entries, (a, b) => placeOf(a).shard === placeOf(b).shard) : [];
      if (runs.length > 1) return await decideRuns(runs);
      try {
        return await this.#decideJointly(entries);
      } catch (error) {
        if (error !== CANNOT_JOIN) throw error;
        // Either the server has turned out to be a Cluster, or the slot is migrating.
        return await (wasSharded ? decideRuns(runsOf(entries, () => false)) : this.#decideSeveral(entries));
      }
    } finally {
      router.addWork(-1);
    }
  }

  #decideJointly(entries: readonly Entry[]): Promise<Outcome[]> {
    const places = entries.map(placeOf);
    return this.#link.router.request(places[0], undefined, {
      otherKeys: places.slice(1).map(({ key }) => key),
      write: (_, batch) => [
        Code.JOINT,
        ...entries.flatMap(({ call }, index) => [batch.keyIndex(places[index].key), batch.callNumber(call)]),
      ],
      read(reader) {
        const outcomes = entries.map(({ call }) => reader.outcome(call));
        return outcomes.some(({ verdict }) => verdict === NEWER_FORMAT) ? newerFormatError() : outcomes;
      },
    });
  }
}

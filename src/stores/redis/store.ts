import type { Outcome } from '../../rules/call.ts';
import type { Backend, DecideOptions, Entry } from '../backend.ts';
import type { RecordName } from '../shared/aftercare.ts';
import { TablesByName } from '../tables.ts';
import type { Clock } from '../types.ts';
import { decideInSequence, decideStepByStep, stepsOf } from './across-shards.ts';
import * as commands from './commands.ts';
import { CANNOT_JOIN } from './lane.ts';
import { type Link, RedisTable } from './table.ts';
import { fitsOneScript } from './weight.ts';

const recordNameOf = ({ table, key }: Entry): RecordName => (table as RedisTable).recordNameOf(key);

export class RedisStore implements Backend {
  readonly kind = 'redis';
  readonly isShared = true;
  readonly clock: Clock | undefined;
  readonly instances: number;
  readonly #link: Link;
  readonly #tables = new TablesByName((name) => new RedisTable(this.#link, name));

  constructor(link: Link, instances: number) {
    this.clock = link.clock;
    this.instances = instances;
    this.#link = link;
  }

  get isDown(): boolean {
    return this.#link.router.health.isAnyDown;
  }

  get isClosed(): boolean {
    return this.#link.router.connection.isClosed();
  }

  /** `createLimiter` has made sure of the name. */
  table(name = ''): RedisTable {
    return this.#tables.get(name);
  }

  canDecideWith(other: Backend): boolean {
    return other === this;
  }

  decide(entries: readonly Entry[], options?: DecideOptions): Promise<(Outcome | undefined)[]> {
    const { denyCache, router } = this.#link;
    if (options?.sequence !== undefined && router.isSharded) {
      const outcomes = decideInSequence(options.sequence, stepsOf(entries, isSameShard), (step) => this.#decide(step));
      router.track(outcomes);
      return outcomes;
    }
    if (denyCache === undefined || options?.skipsDenyCache) return this.#decide(entries);
    const keys = entries.map((entry) => recordNameOf(entry).key);
    return denyCache.decide(keys, entries, this.clock, (missed) => this.#decide(missed));
  }

  close(): Promise<void> {
    return this.#link.router.close();
  }

  #decide(entries: readonly Entry[]): Promise<Outcome[]> {
    const { router, corrector } = this.#link;
    if (entries.length === 1) {
      const [entry] = entries;
      return router.request(recordNameOf(entry), entry.call, undefined, corrector.aftercareOf(entry.call));
    }
    const outcomes = this.#decideSeveral(entries);
    router.track(outcomes);
    return outcomes;
  }

  async #decideSeveral(entries: readonly Entry[]): Promise<Outcome[]> {
    const { router } = this.#link;
    const decideSteps = (steps: Entry[][]): Promise<Outcome[]> => decideStepByStep(steps, (step) => this.#decide(step));
    const decideOneByOne = (): Promise<Outcome[]> => decideSteps(stepsOf(entries, () => false));
    const wasSharded = router.isSharded;
    const steps = wasSharded ? stepsOf(entries, isSameShard) : [];
    if (steps.length > 1) return await decideSteps(steps);
    if (!fitsOneScript(entries)) return await decideOneByOne();
    try {
      return (await this.#decideJointly(entries)) ?? (await decideOneByOne());
    } catch (error) {
      if (error !== CANNOT_JOIN) throw error;
      // Either the server has turned out to be a Cluster, or the slot is migrating.
      return await (wasSharded ? decideOneByOne() : this.#decideSeveral(entries));
    }
  }

  #decideJointly(entries: readonly Entry[]): Promise<Outcome[] | undefined> {
    const recordNames = entries.map(recordNameOf);
    const keys = recordNames.map(({ key }) => key);
    const calls = entries.map(({ call }) => call);
    const { router, corrector } = this.#link;
    const aftercare = corrector.aftercareOfJoint(recordNames, calls);
    return router.request(recordNames[0], undefined, commands.decideJointly(keys, calls), aftercare);
  }
}

const isSameShard = (a: Entry, b: Entry): boolean => recordNameOf(a).shard === recordNameOf(b).shard;

import type { Outcome } from '../../rules/call.ts';
import type { Backend, DecideOptions, Entry } from '../backend.ts';
import { Corrector } from '../shared/corrector.ts';
import { KeySpeller } from '../shared/key-speller.ts';
import type { SharedSettings } from '../shared/options.ts';
import { TablesByName } from '../tables.ts';
import type { Clock, Store } from '../types.ts';
import type { Host, ReportingDriver } from './driver.ts';
import { Queue } from './queue.ts';
import { DriverTable, type Link, recordNameOf } from './table.ts';
import { deciding } from './work.ts';

/** A store that runs the rules in this process, on bytes that a driver reads and writes atomically. */
export class DriverStore implements Backend {
  readonly kind: Store['kind'];
  readonly isShared = true;
  readonly clock: Clock | undefined;
  readonly instances: number;
  readonly #host: Host;
  readonly #link: Link;
  readonly #tables = new TablesByName((name) => new DriverTable(this.#link, name));

  constructor(driver: ReportingDriver, settings: SharedSettings, host: Host) {
    const { clock, instances, keySecret, denyCache } = settings;
    const queue = new Queue(driver, settings, host);
    const corrector = new Corrector(queue, denyCache);
    this.kind = host.kind as Store['kind'];
    this.clock = clock;
    this.instances = instances;
    this.#host = host;
    this.#link = { name: host.name, speller: new KeySpeller(keySecret), queue, corrector, denyCache };
  }

  get isDown(): boolean {
    return this.#link.queue.health.isAnyDown;
  }

  get isClosed(): boolean {
    return this.#host.isClosed();
  }

  /** `createLimiter` has made sure of the name. */
  table(name = ''): DriverTable {
    return this.#tables.get(name);
  }

  canDecideWith(other: Backend): boolean {
    return other === this;
  }

  decide(entries: readonly Entry[], options?: DecideOptions): Promise<(Outcome | undefined)[]> {
    const { denyCache } = this.#link;
    const ids = entries.map(({ table, key }) => (table as DriverTable).idOf(key));
    if (denyCache === undefined || options?.skipsDenyCache) return this.#decide(ids, entries);
    return denyCache.decide(ids, entries, this.clock, () => this.#decide(ids, entries));
  }

  close(): Promise<void> {
    return this.#link.queue.close();
  }

  #decide(ids: readonly string[], entries: readonly Entry[]): Promise<Outcome[]> {
    const { queue, corrector } = this.#link;
    const calls = entries.map(({ call }) => call);
    const aftercare =
      calls.length === 1 ? corrector.aftercareOf(calls[0]) : corrector.aftercareOfJoint(ids.map(recordNameOf), calls);
    return queue.request(deciding(ids, calls), aftercare);
  }
}

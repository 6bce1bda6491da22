import { maxIdsOf, type StoreDriver, type Write } from '../driver.ts';

export type Values = (Uint8Array | undefined)[];

const HOUR_MS = 3_600_000;

export function demand(holds: boolean, problem: string): void {
  if (!holds) throw new Error(problem);
}

export const lasting = (bytes: Uint8Array, nowMs: number): Write => ({
  bytes,
  expiresAtMs: Math.ceil(nowMs) + HOUR_MS,
});

/** One run of `checkStore`: two drivers, and ids that nothing else uses. */
export class Trial {
  readonly driver: StoreDriver;
  readonly prefix: string = `check${Math.random().toString(36).slice(2)}:`;
  private readonly second: StoreDriver;
  private readonly used = new Set<string>();

  constructor(driver: StoreDriver, second: StoreDriver) {
    this.driver = driver;
    this.second = second;
  }

  ids(...names: string[]): string[] {
    const ids = names.map((name) => this.prefix + name);
    for (const id of ids) this.used.add(id);
    return ids;
  }

  async read(ids: string[], driver = this.driver): Promise<Values> {
    let seen: Values | undefined;
    await driver.update([...ids], (values) => {
      seen = values;
      return ids.map(() => 'keep');
    });
    demand(seen !== undefined, 'update resolved, but had not called change');
    const values = Array.from(seen as Values);
    demand(values.length === ids.length, `change got ${values.length} values for ${ids.length} ids`);
    return values.map((value) => {
      demand(
        value === undefined || ArrayBuffer.isView(value),
        `a value was ${value === null ? 'null' : `of type ${typeof value}`}`,
      );
      return value && Uint8Array.from(value);
    });
  }

  write(ids: string[], values: Uint8Array[]): Promise<void> {
    return this.driver.update([...ids], (_, nowMs) => values.map((bytes) => lasting(bytes, nowMs)));
  }

  async expect(ids: string[], expected: Values, problem: string): Promise<void> {
    const isSame = (a?: Uint8Array, b?: Uint8Array): boolean =>
      a === undefined || b === undefined ? a === b : a.length === b.length && a.every((byte, at) => byte === b[at]);
    demand(
      (await this.read(ids)).every((value, index) => isSame(value, expected[index])),
      problem,
    );
  }

  /** Both, if the second sees what the first writes. */
  async rivals(): Promise<StoreDriver[]> {
    const ids = this.ids('shared');
    await this.write(ids, [Uint8Array.of(1)]);
    return (await this.read(ids, this.second))[0] === undefined ? [this.driver] : [this.driver, this.second];
  }

  /** The items, in as few lists as the driver can take one at a time. */
  split<Item>(items: readonly Item[]): Item[][] {
    const size = maxIdsOf(this.driver);
    return Array.from({ length: Math.ceil(items.length / size) }, (_, part) =>
      items.slice(part * size, (part + 1) * size),
    );
  }

  async cleanUp(): Promise<void> {
    for (const ids of this.split([...this.used])) await this.driver.update(ids, () => ids.map(() => 'delete'));
  }
}

/** Keeps what was used lately, up to a total weight. Two generations bound it with no bookkeeping for each use. */
export class Cache<Value> {
  private readonly maxWeight: number;
  private readonly weightOf: (key: string, value: Value) => number;
  private newer = new Map<string, Value>();
  private older = new Map<string, Value>();
  private newerWeight = 0;

  /** Anything in regular use stays, so long as all such weighs under half of `maxWeight`. */
  constructor(maxWeight: number, weightOf: (key: string, value: Value) => number = () => 1) {
    this.maxWeight = maxWeight;
    this.weightOf = weightOf;
  }

  get isEmpty(): boolean {
    return this.newer.size === 0;
  }

  get(key: string): Value | undefined {
    const recent = this.newer.get(key);
    if (recent !== undefined) return recent;
    const earlier = this.older.get(key);
    return earlier === undefined ? undefined : this.set(key, earlier);
  }

  set(key: string, value: Value): Value {
    if (this.newerWeight >= this.maxWeight / 2) [this.older, this.newer, this.newerWeight] = [this.newer, new Map(), 0];
    this.newerWeight += this.weightOf(key, value);
    this.newer.set(key, value);
    return value;
  }
}

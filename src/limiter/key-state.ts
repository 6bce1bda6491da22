// What this process knows of a key beyond the store: the places that it holds, and who is waiting.
import type { Table } from '../stores/backend.ts';

export interface Wakeable {
  wake(): void;
}

/** Values by table and key. Limiters with one name on one store have one table, and so share them. */
export class PerKey<Value> {
  private readonly tables = new WeakMap<Table, Map<string, Value>>();

  get(table: Table, key: string): Value | undefined {
    return this.tables.get(table)?.get(key);
  }

  set(table: Table, key: string, value: Value): void {
    if (!this.tables.has(table)) this.tables.set(table, new Map());
    this.tables.get(table)?.set(key, value);
  }

  delete(table: Table, key: string): void {
    this.tables.get(table)?.delete(key);
  }
}

export const lines: PerKey<Wakeable> = new PerKey();
const places = new PerKey<number>();

/** Tells the key's waiters that a change made here may have given them room. */
export function wake(table: Table, key: string): void {
  lines.get(table, key)?.wake();
}

export function placesHeld(table: Table, key: string): number {
  return places.get(table, key) ?? 0;
}

export function countPlace(table: Table, key: string, change: 1 | -1): void {
  const count = placesHeld(table, key) + change;
  if (count > 0) places.set(table, key, count);
  else places.delete(table, key);
}

// What this process knows of a key beyond the store: the places that it holds, and who is waiting.

import type { Meter } from '../algorithms/meter.ts';
import type { Plan } from '../algorithms/plan.ts';
import type { Table } from '../stores/backend.ts';

export interface Wakeable {
  wake(): void;
}

/** Values by table and key. Limiters with one name on one store have one table, and so share them. */
class PerKey<Value> {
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

// A meter's id holds no space.
const placeKey = (key: string, meter: Meter): string => `${meter.id} ${key}`;

export function placesHeld(table: Table, key: string, meter: Meter): number {
  return places.get(table, placeKey(key, meter)) ?? 0;
}

/** Counts a place taken or freed under each of the plan's concurrency limits. */
export function countPlace(table: Table, key: string, plan: Plan, change: 1 | -1): void {
  for (const meter of plan.meters.filter(({ isConcurrency }) => isConcurrency)) {
    const count = placesHeld(table, key, meter) + change;
    if (count > 0) places.set(table, placeKey(key, meter), count);
    else places.delete(table, placeKey(key, meter));
  }
}

import { setImmediate as nextTurn } from 'node:timers/promises';
import { checkStore } from 'headgate/store';
import { expect, it } from 'vitest';
import { mapDriver } from '../support/map-driver.js';

const read = (rows, ids) => ids.map((id) => rows.get(id)?.bytes);
const commit = (rows, ids, writes) => mapDriver(rows).update(ids, () => writes);

/** Reads, waits as for a network, and writes, while it holds what `lock` takes. */
function farDriver(rows, lock = async () => () => {}) {
  return {
    async update(ids, change) {
      const unlock = await lock(ids);
      try {
        const values = read(rows, ids);
        await nextTurn();
        await commit(rows, ids, change(values, Date.now()));
      } finally {
        unlock();
      }
    },
  };
}

/** Takes all the ids that `isLocked` picks, at once. */
function locks(isLocked = () => true) {
  const held = new Set();
  return async (ids) => {
    while (ids.some((id) => held.has(id))) await nextTurn();
    const mine = ids.filter(isLocked);
    for (const id of mine) held.add(id);
    return () => {
      for (const id of mine) held.delete(id);
    };
  };
}

/** Runs `change` again until the ids that `isChecked` picks are as they were read. */
function optimisticDriver(rows, isChecked = () => true) {
  return {
    async update(ids, change) {
      for (;;) {
        const values = read(rows, ids);
        const writes = change(values, Date.now());
        await nextTurn();
        const isStale = read(rows, ids).some((value, index) => isChecked(writes[index]) && value !== values[index]);
        if (!isStale) return commit(rows, ids, writes);
      }
    },
  };
}

/** A sound driver, but for what `alter` makes of its `update`'s arguments. */
function altered(rows, alter) {
  const sound = mapDriver(rows);
  return { update: async (ids, change) => sound.update(...alter(ids, change)) };
}

const onValues = (map) => (ids, change) => [ids, (values, nowMs) => change(values.map(map), nowMs)];
const onWrites = (map) => (ids, change) => [ids, (values, nowMs) => change(values, nowMs).map(map)];

it.each([
  ['never waits', (rows) => mapDriver(rows)],
  ['locks', (rows, shared) => farDriver(rows, shared)],
  ['retries', (rows) => optimisticDriver(rows)],
  ['is made on a new database each time', () => mapDriver()],
])('passes a driver that %s, and leaves nothing behind', async (_, make) => {
  const [rows, shared] = [new Map(), locks()];
  await expect(checkStore(async () => make(rows, shared))).resolves.toBeUndefined();
  expect(rows.size).toBe(0);
});

it.each([
  ['is not atomic', (rows) => farDriver(rows), /must be atomic: after 40 overlapping updates .* count was 5/],
  ['locks only within its process', (rows) => farDriver(rows, locks()), /must be atomic: after 40/],
  [
    'locks only rows that exist',
    (rows, existing) => farDriver(rows, existing),
    /rules:\n- update must be atomic on an id/,
  ],
  [
    'checks only what it writes',
    (rows) => optimisticDriver(rows, (write) => write !== 'keep'),
    /rules:\n.*that it keeps/,
  ],
  ['sorts the ids', (rows) => altered(rows, (ids, change) => [ids.toSorted(), change]), /changed places/],
  ['ignores case', (rows) => altered(rows, (ids, change) => [ids.map((id) => id.toLowerCase()), change]), /ids apart/],
  ['cuts long ids', (rows) => altered(rows, (ids, change) => [ids.map((id) => id.slice(0, 255)), change]), /ids apart/],
  [
    'gives null',
    (rows) =>
      altered(
        rows,
        onValues((value) => value ?? null),
      ),
    /a value was null/,
  ],
  [
    'reads bytes as text',
    (rows) =>
      altered(
        rows,
        onValues((value) => value && Buffer.from(`${Buffer.from(value)}`)),
      ),
    /changed/,
  ],
  [
    'never deletes',
    (rows) =>
      altered(
        rows,
        onWrites((write) => (write === 'delete' ? 'keep' : write)),
      ),
    /wrong effect/,
  ],
  [
    'drops what never expires',
    (rows) =>
      altered(
        rows,
        onWrites((write) => (write.expiresAtMs === Infinity ? 'delete' : write)),
      ),
    /Infinity/,
  ],
  ['counts in seconds', (rows) => mapDriver(rows, () => Date.now() / 1000), /epoch milliseconds/],
  [
    'swallows errors',
    (rows) => ({
      update: (...args) =>
        mapDriver(rows)
          .update(...args)
          .catch(() => {}),
    }),
    /update resolved/,
  ],
  [
    'lists one page',
    (rows) => ({ ...mapDriver(rows), list: async (prefix) => ({ ids: (await mapDriver(rows).list(prefix)).ids }) }),
    /left out 201/,
  ],
  [
    'lists by a pattern',
    (rows) => ({
      ...mapDriver(rows),
      list: async (prefix) => ({ ids: [...rows.keys()].filter((id) => id.startsWith(prefix.split('%')[0])) }),
    }),
    /another prefix/,
  ],
])('fails a driver that %s', async (_, make, problem) => {
  const rows = new Map();
  const existing = locks((id) => rows.has(id));
  await expect(checkStore(() => make(rows, existing))).rejects.toThrow(problem);
});

it('says what to write in place of a driver or of nothing', async () => {
  await expect(checkStore(mapDriver())).rejects.toThrow('Write checkStore(() => myDriver(client)).');
  await expect(checkStore(() => {})).rejects.toThrow(/update\(ids, change\).* It got undefined/);
});

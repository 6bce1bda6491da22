// What a driver must get right with one caller.

import { DAY_MS } from '../../../limits/duration.ts';
import { demand, lasting, type Trial } from './trial.ts';

const MANY = 300;

const byte = (value: number): Uint8Array => Uint8Array.of(value);

export const BASIC_CHECKS: Record<string, (trial: Trial) => Promise<void>> = {
  async 'It must give back the bytes that were written, as a Uint8Array, and undefined for an absent id'(trial) {
    const ids = trial.ids('b', 'c', 'a');
    await trial.expect(ids, [], 'an id that was never written had a value');
    // A view into a larger buffer, as a pooled Buffer is.
    const everyByte = Uint8Array.from({ length: 300 }, (_, index) => index).subarray(20);
    const values = [everyByte, byte(0), Uint8Array.from({ length: 60_000 }, (_, index) => index % 251)];
    await trial.write(ids, values);
    await trial.expect(ids, values, 'the values came back changed, or not in the order of their ids');
    await trial.expect(
      [ids[2], ...trial.ids('absent'), ids[0]],
      [values[2], undefined, values[0]],
      'values changed places',
    );
  },

  async "It must apply each id's own write"(trial) {
    const ids = trial.ids('kept', 'deleted', 'replaced', 'kept-absent', 'deleted-absent');
    await trial.write(ids.slice(0, 3), [1, 2, 3].map(byte));
    await trial.driver.update(ids, (_, nowMs) => ['keep', 'delete', lasting(byte(4), nowMs), 'keep', 'delete']);
    await trial.expect(ids, [byte(1), undefined, byte(4)], "'keep', 'delete' or new bytes had the wrong effect");
  },

  async 'It must keep ids apart, whatever their case, signs or length'(trial) {
    const long = 'x'.repeat(1900);
    const ids = trial.ids('id', 'ID', 'i_', 'i%', "';--", '"\\', '{$1},?*', `${long}1`, `${long}2`);
    const values = ids.map((_, index) => byte(index));
    for (const [index, id] of ids.entries()) await trial.write([id], [values[index]]);
    await trial.expect(ids, values, "one id's value overwrote or hid another's");
  },

  async 'If change throws, it must write nothing, reject, and go on working'(trial) {
    const ids = trial.ids('before-throw', 'absent-at-throw');
    await trial.write([ids[0]], [byte(1)]);
    const refuse = (): never => {
      throw new Error('Thrown on purpose');
    };
    const update = async (): Promise<void> => trial.driver.update(ids, refuse);
    demand(
      await update().then(
        () => false,
        () => true,
      ),
      'update resolved',
    );
    await trial.expect(ids, [byte(1)], 'the values changed');
  },

  async 'It must give change the time in epoch milliseconds'(trial) {
    let seenMs: unknown;
    await trial.driver.update(trial.ids('time'), (_, nowMs) => {
      seenMs = nowMs;
      return ['keep'];
    });
    const isNear = typeof seenMs === 'number' && Math.abs(seenMs - Date.now()) < DAY_MS;
    demand(isNear, `it gave the ${typeof seenMs} ${seenMs}, when this machine's time was ${Date.now()}`);
  },

  async 'It must keep a value until its expiry, which may be Infinity'(trial) {
    const ids = trial.ids('endless', 'far', 'extended');
    await trial.write([ids[2]], [byte(0)]);
    await trial.driver.update(ids, (_, nowMs) =>
      [Infinity, Math.ceil(nowMs) + 36_500 * DAY_MS, Infinity].map((expiresAtMs) => ({ bytes: byte(1), expiresAtMs })),
    );
    await trial.expect(ids, [1, 1, 1].map(byte), 'a value was gone');
  },

  async 'It must take hundreds of ids in one update or say its maxIds, and if it has list, give just those with the prefix'(
    trial,
  ) {
    const { driver } = trial;
    const names = Array.from({ length: MANY }, (_, index) => `a%_:${index}`);
    const ids = trial.ids(...names, 'a%_:~~', 'abc:other', 'A%_:other', 'a%_;other', 'a%_');
    for (const some of trial.split(ids)) {
      const values = some.map((_, index) => byte(index));
      await trial.write(some, values);
      await trial.expect(some, values, 'some values were wrong');
    }
    if (driver.list === undefined) return;
    const prefix = `${trial.prefix}a%_:`;
    const listed = new Set<string>();
    const cursors = new Set<string | undefined>();
    for (let cursor: string | undefined; !cursors.has(cursor); ) {
      cursors.add(cursor);
      const page = await driver.list(prefix, cursor);
      for (const id of page.ids) listed.add(id);
      cursor = page.cursor ?? undefined;
      demand(cursor === undefined || !cursors.has(cursor), 'list gave the same cursor twice, and so never ends');
    }
    const wanted = ids.filter((id) => id.startsWith(prefix));
    const missed = wanted.filter((id) => !listed.has(id));
    demand(missed.length === 0, `list left out ${missed.length} of ${wanted.length} ids`);
    demand(listed.size === wanted.length, 'list gave ids with another prefix: %, _ and case must count as text');
  },
};

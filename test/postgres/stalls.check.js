import { describe, expect, it } from 'vitest';
import { POOLS } from './clients.js';
import { addOne, connect, countBackends, driverOn, newTable, sharedPostgres, withConflict } from './harness.js';

const server = sharedPostgres();
const countIn = async (table) => (await server.query(`SELECT get_byte(value, 0) AS count FROM ${table}`))[0].count;

describe('a process whose event loop stalls in an update', () => {
  /** Adds 1 to a count of 1, and stalls for longer than a pool's locks may be held, in that run of `change`. */
  async function stallIn(name, stalledRun) {
    const table = newTable();
    const { client } = await connect(server, name);
    await driverOn(client, table).update(['k'], addOne);
    const driver = driverOn(client, table, 30_000);
    let runCount = 0;
    const start = () =>
      driver.update(['k'], (values) => {
        if (++runCount === stalledRun) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1300);
        return addOne(values);
      });
    await (stalledRun === 1 ? start() : withConflict(server, table, start));
    expect(await countIn(table)).toBe(2);
    await driver.update(['k'], addOne);
    expect(await countIn(table)).toBe(3);
    expect(await countBackends(server, "state LIKE 'idle in%'")).toBe(0);
    return runCount;
  }

  it('holds no lock if there was no conflict', async () => expect(await stallIn('a pg Pool', 1)).toBe(1));

  it.each(Object.keys(POOLS))('loses its locks, and tries again: %s', async (name) => {
    expect(await stallIn(name, 2)).toBe(3);
  });

  it('keeps a single connection', async () => expect(await stallIn('a pg Client', 2)).toBe(2));
});

import { expect, onTestFinished, test } from 'vitest';
import { createApp } from '../../examples/plans/app.js';
import { openDatabase } from '../../examples/plans/database.js';
import { startServer } from '../../scripts/start-server.js';
import { inTurn, onEachStore, serve, times } from './recipe.js';

const get = (url, apiKey) => fetch(`${url}/usage`, { headers: { 'x-api-key': apiKey } });

onEachStore((freshStore) => {
  async function start() {
    const { store, clock } = freshStore();
    const database = openDatabase();
    onTestFinished(() => database.close());
    const url = `http://${await serve(createApp(database, store))}`;
    const statuses = (count, apiKey) => inTurn(count, async () => (await get(url, apiKey)).status);
    return { url, clock, database, statuses };
  }

  test("a user's refused requests spend nothing of the team's or the address's", async () => {
    const { url, statuses } = await start();
    expect(await statuses(15, 'free-1')).toEqual([...times(5, 200), ...times(10, 429)]);
    expect(await (await get(url, 'free-2')).json()).toEqual([
      { limiter: 'user', name: '1m', limit: 5, remaining: 4 },
      { limiter: 'address', name: '1m', limit: 30, remaining: 24 },
      { limiter: 'team', name: '1m', limit: 8, remaining: 2 },
      { limiter: 'team', name: '1d', limit: 1000, remaining: 994 },
    ]);
  });

  test("users share their team's limit, and have it back a minute later", async () => {
    const { clock, statuses } = await start();
    await statuses(5, 'free-1');
    expect(await statuses(4, 'free-2')).toEqual([200, 200, 200, 429]);
    expect(await statuses(1, 'pro-1')).toEqual([200]);
    clock.advance('1 min');
    expect(await statuses(1, 'free-2')).toEqual([200]);
  });

  test('an upgrade applies to the next request and keeps what was used', async () => {
    const { database, statuses } = await start();
    expect(await statuses(6, 'free-1')).toEqual([...times(5, 200), 429]);
    database.run("UPDATE teams SET plan = 'pro' WHERE id = 1");
    expect(await statuses(16, 'free-1')).toEqual([...times(15, 200), 429]);
  });

  test('the address limit holds across users and unknown keys', async () => {
    const { statuses } = await start();
    expect(await statuses(20, 'pro-1')).toEqual(times(20, 200));
    expect(await statuses(11, 'unknown')).toEqual([...times(10, 401), 429]);
    expect(await statuses(1, 'pro-2')).toEqual([429]);
  });
});

test('server.js runs', async () => {
  const { url, stop } = await startServer('examples/plans/server.js');
  onTestFinished(stop);
  expect((await get(url, 'free-1')).headers.get('ratelimit-remaining')).toBe('4');
});

import { describe, expect, it } from 'vitest';
import { until } from '../support/until.js';
import { runWorker, startWorker } from './processes.js';
import { limiterOn, usedOf, useFiles, valueIn } from './support.js';

const { newFile, open } = useFiles();

const PLENTY = 1e9;

describe.each([
  ['in WAL mode', 'PRAGMA journal_mode = WAL'],
  ['with a rollback journal', 'CREATE TABLE orders (id)'],
])('%s', (_, setUpSql) => {
  function setUp(options) {
    const file = newFile();
    const database = open(file);
    database.exec(setUpSql);
    return { file, database, limiter: limiterOn(database, { limit: PLENTY, ...options }) };
  }

  it('four cluster workers with one call at a time admit exactly the limit', async () => {
    const allowed = await runWorker(setUp().file, 'race', { limit: 150, calls: 50, inFlight: 1 });
    expect(allowed).toEqual(Array(4).fill(expect.any(Number)));
    expect(allowed.reduce((sum, count) => sum + count)).toBe(150);
  });

  it('every answered call outlives a kill', async () => {
    const { file, limiter } = setUp();
    const { child, reports, ended } = startWorker(file, 'hammer');
    await until('it has made some calls', () => reports.length > 30);
    child.kill('SIGKILL');
    await ended;
    // It may have died between a commit and its report.
    expect([reports.length, reports.length + 1]).toContain(await usedOf(limiter));
  });

  it('a process killed in a transaction leaves neither its charge nor its lock', async () => {
    const { file, database, limiter } = setUp();
    expect(await startWorker(file, 'interrupt', { signal: 'SIGKILL' }).ended).toBe('SIGKILL');
    expect((await limiter.tryConsume('k')).limits[0].used).toBe(2);
    expect(valueIn(database, 'PRAGMA integrity_check')).toBe('ok');
  });

  it('a process frozen in a transaction makes calls time out, and afterwards all is counted once', async () => {
    const { file, limiter } = setUp({ timeout: 100 });
    const permit = await limiter.tryAcquire('k', { cost: 50 });
    const { child, reports, ended } = startWorker(file, 'interrupt', { signal: 'SIGSTOP' });
    await until('it holds the lock', () => reports.length > 0);
    await permit.settle(20).catch(() => {});
    for (let call = 0; call < 3; call++) {
      await expect(limiter.tryConsume('k', { cost: 1000 })).rejects.toMatchObject({ code: 'STORE_ERROR' });
    }
    child.kill('SIGCONT');
    expect(await ended).toBe(0);
    await until('the settle lands', async () => (await usedOf(limiter)) < 50);
    expect(await usedOf(limiter)).toBe(20 + 1 + 3);
  });
});

it('processes that call without a pause on a slow disk keep nobody out', async () => {
  const file = newFile();
  const settings = { holdMs: 20, timeout: '2s', setUpSql: 'PRAGMA synchronous = OFF' };
  await runWorker(file, 'once');
  const workers = Array.from({ length: 4 }, () => startWorker(file, 'hammer', settings));
  const hasEnded = ({ child }) => child.exitCode !== null;
  await until('each has had its turns', () => workers.every((each) => hasEnded(each) || each.reports.length >= 10));
  expect(workers.filter(hasEnded)).toEqual([]);
  // Without turns, the first to get the lock makes hundreds of calls in a row.
  const owners = workers
    .flatMap(({ reports }, owner) => reports.map((used) => [used, owner]))
    .sort(([a], [b]) => a - b);
  const handOvers = owners.filter(([, owner], index) => index > 0 && owner !== owners[index - 1][1]);
  expect(handOvers.length).toBeGreaterThan(15);
});

it('a process ends by itself while the file stays locked', async () => {
  const file = newFile();
  open(file).exec('BEGIN EXCLUSIVE');
  expect(await runWorker(file, 'once', { timeout: 100 })).toBe('failed');
});

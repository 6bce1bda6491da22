import { expect, it } from 'vitest';
import { runWorker } from './processes.js';
import { limiterOn, usedOf, useFiles, valueIn } from './support.js';

const { newFile, open } = useFiles();

it('four cluster workers that start together on a new file make one table, and admit exactly the limit', async () => {
  const file = newFile();
  const allowed = await runWorker(file, 'race', { limit: 1000, calls: 400, inFlight: 4 });
  expect(allowed).toEqual(Array(4).fill(expect.any(Number)));
  expect(allowed.reduce((sum, count) => sum + count)).toBe(1000);
  const database = open(file);
  const limiter = limiterOn(database, { limit: 1000 });
  expect([await usedOf(limiter), await usedOf(limiter, 'joint')]).toEqual([1000, 1000]);
  expect(valueIn(database, "SELECT count(*) FROM sqlite_master WHERE type = 'table'")).toBe(1);
  expect(valueIn(database, 'PRAGMA journal_mode')).toBe('wal');
});

it('a process ends by itself with nothing closed, and the next one finds its usage', async () => {
  const file = newFile();
  const settings = { limit: 10, timeout: '10m' };
  expect([await runWorker(file, 'once', settings), await runWorker(file, 'once', settings)]).toEqual([9, 8]);
});

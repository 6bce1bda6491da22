import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { filesOf, lineAt, range, read, readPaths, START_MS, sample, secondsOf, targetsOf, textOf } from './support.js';

const stamped = (times) => times.map((time) => JSON.stringify({ time, ip: '192.0.2.1' }));
const isoOf = ({ all }) => all.map(({ timeMs }) => new Date(timeMs).toISOString().slice(0, 16));
const YEAR = 365 * 86_400;

test.each([
  ['2026-03-01T12:00:00Z', 0, 1000],
  ['2026-03-01T12:00:00.000Z', 0, 1],
  ['2026-03-01 06:30:00,123999-05:30', 123, 1],
  ['2026-03-01 13:00:00.5 +0100 CET', 500, 1],
  ['2026-03-01 12:00:00+00', 0, 1000],
  ['2026/03/01 12:00 UTC', 0, 60_000],
  ['01/Mar/2026:04:00:00 -0800', 0, 1000],
  ['Sun, 01 Mar 2026 12:00:00 GMT', 0, 1000],
  ['Mar 1, 2026 @ 12:00:00.250', 250, 1],
  ['March 1, 2026 12:00:01 PM', 1000, 1000],
  ['01.03.2026 12:00:00', 0, 1000],
  [1772366400, 0, 1000],
  ['1772366400.123', 123, 1],
  [1772366400123, 123, 1],
  [1772366400123456, 123, 1],
  ['1772366400123456789', 123, 1],
])('%s is read, with its resolution', async (time, ms, resolutionMs) => {
  expect(await read(stamped([time]))).toMatchObject({ firstMs: START_MS + ms, resolutionMs });
});

test.each([
  '2026-02-30T12:00:00Z',
  '2026-03-01T25:00:00Z',
  '01/Mrz/2026:12:00:00 +0000',
  '2026-03-01 12:00:00 EST',
  '0001-01-01T00:00:00Z',
  '9999-12-31T23:59:59Z',
  '1.77237E+09',
  46082.5,
  0,
])('%s is no time', async (time) => {
  const { skippedLines } = await read(stamped([1772366400, time]));
  expect(skippedLines).toMatchObject([{ line: 2, reason: 'a time that cannot be read' }]);
});

test('the resolution is that of the coarsest file', async () => {
  expect(await readPaths(filesOf([sample('caddy-json'), sample('nginx-combined')]))).toMatchObject({
    resolutionMs: 1000,
  });
});

test("other output's times say nothing of the log's resolution or zone", async () => {
  const log = await read([lineAt(0), '{"time":"2026-03-01 12:00:00.123","msg":"started"}']);
  expect(log).toMatchObject({ requests: 1, resolutionMs: 1000, warnings: [] });
});

describe('times with no zone', () => {
  test('are UTC, with a warning, unless a zone is given', async () => {
    const utc = await read(sample('haproxy-httplog'));
    const tokyo = await read(sample('haproxy-httplog'), { timeZone: 'Asia/Tokyo' });
    expect([utc.firstMs, utc.warnings]).toEqual([1798188153025, [expect.stringContaining('--time-zone')]]);
    expect([tokyo.firstMs, tokyo.warnings]).toEqual([utc.firstMs - 9 * 3_600_000, []]);
    expect(await read([lineAt(0)], { timeZone: 'Asia/Tokyo' })).toMatchObject({ firstMs: START_MS });
  });

  test('go through the repeated hour twice, and a slow request stays in the first', async () => {
    const clocks = ['01:59', '02:10', '02:58', '02:00', '02:59', '02:10', '02:58', '03:00'];
    const log = await read(stamped(clocks.map((clock) => `2026-10-25 ${clock}`)), { timeZone: 'Europe/Berlin' });
    const later = ['00:10', '00:58', '00:59', '01:00', '01:10', '01:58', '02:00'];
    expect(isoOf(log)).toEqual(['2026-10-24T23:59', ...later.map((clock) => `2026-10-25T${clock}`)]);
  });
});

describe('order', () => {
  test('within the window is by time and then as read, and every line is delivered or counted', async () => {
    const delays = fc.array(fc.oneof({ weight: 9, arbitrary: fc.nat(3) }, fc.nat(200)), {
      minLength: 1,
      maxLength: 200,
      size: 'max',
    });
    const property = fc.asyncProperty(delays, fc.integer({ min: 1, max: 60 }), async (delay, reorder) => {
      const times = delay.map((seconds, index) => (index >> 1) - seconds);
      const log = await read(
        times.map((time, index) => lineAt(time, `/${index}`)),
        { reorder, chunkBytes: 500 },
      );
      const delivered = targetsOf(log).map((target) => Number(target.slice(1)));
      expect(delivered).toEqual(delivered.toSorted((a, b) => times[a] - times[b] || a - b));
      expect([log.late, log.skipped]).toEqual(Array(2).fill(times.length - new Set(delivered).size));
      const isWithin = (index) => times.slice(0, index).filter((time) => time > times[index]).length <= reorder;
      expect(range(times.length).filter((index) => isWithin(index) && !delivered.includes(index))).toEqual([]);
    });
    await fc.assert(property, { seed: Number(process.env.HEADGATE_SEED ?? 1), numRuns: 40 });
  });

  test('beyond the window is counted, shown and explained', async () => {
    const log = await read([...range(100, (index) => lineAt(index + 1)), lineAt(0)], {
      reorder: '10',
      chunkBytes: 500,
    });
    expect(log).toMatchObject({
      requests: 100,
      late: 1,
      skippedLines: [{ line: 101, reason: 'too far out of order', text: '2026-03-01T12:00:00.000Z 192.0.2.1' }],
      warnings: [expect.stringMatching(/^1 request was left out for being more than 10 lines out of order.*--reorder/)],
    });
  });

  test('long lines take more of the window', async () => {
    const lines = (target) => [...range(60, (index) => lineAt(index + 1, target)), lineAt(0)];
    expect(await read(lines('/'), { reorder: 100, chunkBytes: 500 })).toMatchObject({ late: 0 });
    expect(await read(lines(`/${'a'.repeat(5000)}`), { reorder: 100, chunkBytes: 500 })).toMatchObject({ late: 1 });
  });

  test('an export with the newest first is turned round', async () => {
    expect(secondsOf(await read(range(500, (index) => lineAt(index * 3600)).reverse()))).toEqual(
      range(500, (index) => index * 3600),
    );
  });

  test.each([0, 50, 100])('an absurd time at line %i is left out, and harms no other', async (place) => {
    for (const years of [-30, 60]) {
      const lines = range(100, lineAt).toSpliced(place, 0, lineAt(years * YEAR));
      const alone = await read(lines, { reorder: 10, chunkBytes: 500 });
      expect([secondsOf(alone), alone.skippedLines[0].line]).toEqual([range(100), place + 1]);
      const merged = await readPaths(filesOf([lines, range(100, lineAt)]), { reorder: 40 });
      expect([secondsOf(merged), merged.skipped]).toEqual([range(200, (index) => index >> 1), 1]);
    }
  });

  test('two years of which each has its share are both kept', async () => {
    expect(await read([lineAt(0), lineAt(1), lineAt(2 * YEAR), lineAt(2 * YEAR + 1)])).toMatchObject({ requests: 4 });
  });
});

describe('several files', () => {
  test('that were rotated are read oldest first, even within the second that they share', async () => {
    const lines = range(300, (index) => lineAt(Math.floor(index / 7), `/${index}`));
    const paths = filesOf([lines.slice(200), gzipSync(textOf(lines.slice(0, 100))), lines.slice(100, 200)]);
    for (const order of [paths, paths.toReversed()]) {
      expect(targetsOf(await readPaths(order, { reorder: 20 }))).toEqual(range(300, (index) => `/${index}`));
    }
  });

  test('of a busy server and a quiet one are merged within a small window', async () => {
    const log = await readPaths(filesOf([range(3000, lineAt), range(30, (index) => lineAt(index * 100))]), {
      reorder: 40,
    });
    expect(log).toMatchObject({ requests: 3030, skipped: 0 });
  });

  test('of 20 servers, each rotated 10 times, are merged', async () => {
    const timeOf = (file, line) => ((file * 7) % 10) * 800 + line * 20 + Math.floor(file / 10);
    const paths = filesOf(range(200, (file) => range(40, (line) => lineAt(timeOf(file, line)))));
    expect(secondsOf(await readPaths(paths, { reorder: 400 }))).toEqual(range(8000));
  });
});

test.each([
  ['$msec', '0.004 1772366400.250', [], 0.25, 1],
  ['$msec with a name', 'msec="1772366400.007"', [], 0.007, 1],
  ['a number of another second', '1772366399.250', [], 0, 1000],
  ['a field by number', '1772366400.250 1772366399750000', ['time=2'], -0.25, 1],
  ['a field by name', 'began=2026-03-01T11:59:58Z', ['time=began'], -2, 1000],
  ['a named field that is empty', '-', ['time=1'], 0, 1000],
])('the time of a combined line that ends in %s', async (_, extras, fields, seconds, resolutionMs) => {
  const log = await read([`${lineAt(0)} ${extras}`], { fields });
  expect([secondsOf(log), log.resolutionMs, log.warnings]).toEqual([[seconds], resolutionMs, []]);
});

test('an added field that is named as the time, and is none, is an error', async () => {
  await expect(read([`${lineAt(0)} 0.004`], { fields: ['time=1'] })).rejects.toThrow(/No line .* time/s);
});

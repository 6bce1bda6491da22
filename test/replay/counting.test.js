import { createLimiter, manualClock, memoryStore } from 'headgate';
import { expect, test } from 'vitest';
import { resolveLimits } from '../../src/limits/resolve.ts';
import { bandsOf, Peaks } from '../../src/replay/peaks.ts';
import { fitted, Timeline } from '../../src/replay/timeline.ts';
import { randomFor, runs } from '../model/random.js';
import { START_MS, times } from './support.js';

const peaksUnder = (limit) => new Peaks(resolveLimits(limit, 'INVALID_CONFIG')[0].limit);

test.each([
  ['slidingWindow', (limit) => ({ limit, per: '2s' })],
  ['slidingLog', (limit) => ({ limit, per: '2s' })],
  ['fixedWindow', (limit) => ({ limit, per: '2s' })],
  ['calendarWindow', (limit) => ({ limit, per: 'day' })],
  ['gcra', (burst) => ({ limit: 3, per: '1s', burst })],
  ['tokenBucket', (capacity) => ({ capacity, refill: 3, per: '1s', stepped: true })],
])('under %s, a peak is the lowest limit that refuses nothing', (algorithm, fieldsFor) => {
  for (let run = 0; run < runs(10); run++) {
    const random = randomFor(run);
    let at = START_MS;
    const moments = times(60, () => (at += random.magnitude(3000)));
    const refuses = (count) => {
      const clock = manualClock();
      const limiter = createLimiter({ limits: { algorithm, ...fieldsFor(count) }, store: memoryStore({ clock }) });
      return moments.some((ms) => {
        clock.set(ms);
        return !limiter.tryConsumeSync('key').allowed;
      });
    };
    const peaks = peaksUnder({ algorithm, ...fieldsFor(2) });
    for (const ms of moments) peaks.add(run, ms, 1);
    expect([refuses(peaks.of(run) - 1), refuses(peaks.of(run))]).toEqual([true, false]);
  }
});

test('peaks free the history of quiet keys, and keep that of busy ones', () => {
  const peaks = peaksUnder('1/min');
  for (let key = 1; key <= 30_000; key++) {
    for (const offsetMs of [0, 1000]) peaks.add(key, key * 2000 + offsetMs, 1);
    peaks.add(0, key * 2000 + 1000, 1);
  }
  expect(peaks.lists.size).toBeLessThan(15_000);
  expect([peaks.of(0), peaks.of(1), peaks.sorted().length]).toEqual([30, 2, 30_001]);
});

test('bands hold every key once, and part at the limit', () => {
  expect(bandsOf(Float64Array.of(1, 1, 4, 5, 6, 9), 4)).toEqual([
    { from: 1, to: 1, keys: 2 },
    { from: 2, to: 2, keys: 0 },
    { from: 3, to: 3, keys: 0 },
    { from: 4, to: 4, keys: 1 },
    { from: 5, to: 5, keys: 1 },
    { from: 6, to: 7, keys: 1 },
    { from: 8, to: 10, keys: 1 },
  ]);
  expect(bandsOf(new Float64Array(0), 0)).toEqual([{ from: 1, to: 1, keys: 0 }]);
  expect(bandsOf(Float64Array.of(1), 1e14).length).toBeLessThan(100);
});

test('a timeline of any span stays bounded, with each count in the step of its time', () => {
  for (let run = 0; run < runs(20); run++) {
    const random = randomFor(run);
    const [timeline, longestGapMs] = [new Timeline(1), random.magnitude(1e11)];
    let at = random.int(-1e9, START_MS);
    const moments = random.list(1, 50, () => (at += random.int(0, longestGapMs)));
    for (const ms of moments) {
      timeline.moveTo(ms);
      timeline.count(0);
    }
    for (const maxSteps of [Infinity, 12]) {
      const { startMs, stepMs, rows } = fitted(timeline.steps, maxSteps);
      const expected = rows[0].map(() => 0);
      for (const ms of moments) expected[Math.floor((ms - startMs) / stepMs)]++;
      expect(rows[0]).toEqual(expected);
      expect(expected.length).toBeLessThanOrEqual(Math.min(maxSteps, 4096));
    }
  }
});

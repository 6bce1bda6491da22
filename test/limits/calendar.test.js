import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { runInNewContext } from 'node:vm';
import { calendarWindow, createLimiter, manualClock, memoryStore } from 'headgate';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { messageOf } from './support.js';

const monthly = (more) => calendarWindow({ limit: 5, per: 'month', ...more });
const errorOf = (more) => messageOf(() => monthly(more), 'INVALID_CONFIG');

/** The period around a moment, in UTC to the minute. */
function periodAt(limits, moment) {
  const store = memoryStore({ clock: manualClock(Date.parse(moment)) });
  const [{ periodStart, periodEnd }] = createLimiter({ limits, store }).tryConsumeSync('k').limits;
  return [periodStart, periodEnd].map((ms) => new Date(ms).toISOString().slice(0, 16));
}

describe('timeZone', () => {
  it.each([
    'Europe/Berlinn',
    'Berlin',
    '',
    ' UTC',
    '+02:00',
    'GMT+2',
    'PST',
    'BST',
    'IST',
    'CEST',
    'UTC,x',
    2,
    null,
    {},
  ])('%j is an error that says what to write', (timeZone) =>
    expect(errorOf({ timeZone })).toMatch(/^timeZone is .* Write one such as 'Europe\/Berlin'/),
  );

  it('is not quoted at length', () => expect(errorOf({ timeZone: 'A'.repeat(1e6) }).length).toBeLessThan(300));

  it.each(['Asia/Kolkata', 'Asia/Calcutta', 'asia/kolkata'])('may be written %s', (timeZone) => {
    expect(periodAt(monthly({ timeZone }), '2027-05-10Z')).toEqual(['2027-04-30T18:30', '2027-05-31T18:30']);
  });

  it('may be any that the runtime lists', () => {
    for (const timeZone of Intl.supportedValuesOf('timeZone')) expect(monthly({ timeZone }).timeZone).toBe(timeZone);
  });

  it('is offered for the names that other libraries give it', () => {
    for (const name of ['tz', 'timezone']) expect(errorOf({ [name]: 'UTC' })).toContain('Write timeZone instead.');
  });
});

describe('anchor', () => {
  it.each([
    ...['2026-02-30', '2026-13-01', '2026-01-31T24:00', '2026-01-31T09', '2026-1-31', '31.01.2026', 'Jan 31 2026'],
    ...['2026-01-31T09:00+25:00', '2026-01-31Z', '0000-01-01', '1769817600000', '31', ''],
    ...[1.5, Number.NaN, Infinity, 1e15, null, true, new Date(Number.NaN), {}],
  ])('%s is an error that says what to write', (anchor) => {
    expect(errorOf({ anchor })).toMatch(/^anchor is .* Write a Date, whole epoch milliseconds, or ISO text/);
  });

  it('a date written as a number is an error that gives its text', () => {
    expect(() => calendarWindow({ limit: 1, per: 'month', anchor: 20260131 })).toThrow("write '2026-01-31'.");
  });

  it.each([1, 15, 31])('%i, a day of the month, is an error that gives the date to write', (anchor) => {
    expect(errorOf({ anchor })).toContain(`'2026-01-${String(anchor).padStart(2, '0')}'`);
  });

  const MOMENT_MS = Date.parse('2026-01-31T08:00Z');
  it.each([
    ['a Date', new Date(MOMENT_MS)],
    ["another realm's Date", runInNewContext(`new Date(${MOMENT_MS})`)],
    ['epoch milliseconds', MOMENT_MS],
    ["text on the zone's clock", '2026-01-31T09:00'],
    ['text in UTC', '2026-01-31T08:00:00.000Z'],
    ['text with an offset', '2026-01-30T22:30-09:30'],
    ['text as PostgreSQL gives it', '2026-01-31 10:00:00.000000+02'],
    ['a moment in the future', '2031-08-31T07:00Z'],
  ])("as %s starts periods at 9 on the zone's clock, in winter and summer", (_, anchor) => {
    const limit = monthly({ timeZone: 'Europe/Berlin', anchor });
    for (const each of [limit, JSON.parse(JSON.stringify(limit))]) {
      expect(periodAt(each, '2027-03-15Z')).toEqual(['2027-02-28T08:00', '2027-03-31T07:00']);
    }
  });

  it.each(['0001-01-31', '9999-12-31', -62_132_918_400_000])('may be as far off as %s', (anchor) => {
    const [start, end] = periodAt(monthly({ anchor, timeZone: 'America/New_York' }), '2027-03-15Z');
    expect([start < '2027-03-15', end > '2027-03-15', start > '2027-02-27', end < '2027-04-02']).not.toContain(false);
  });

  it('is warned of once if it looks like seconds', () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    for (const anchor of [0, MOMENT_MS, new Date('1970-01-15'), Date.parse('1970-01-31')]) {
      createLimiter({ limits: monthly({ anchor }) });
    }
    expect(warn.mock.calls).toEqual([]);
    for (const seconds of [0, 1]) monthly({ anchor: MOMENT_MS / 1000 + seconds });
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/anchor is 1769846400.*multiply it by 1000/)]]);
  });
});

it.each(['hour', 'monthly', '1mo', 30, undefined])('per: %j is an error that lists the four', (per) => {
  expect(errorOf({ per })).toContain("per must be one of 'day', 'week', 'month', 'year'");
});

describe('rate text', () => {
  const errorIn = (limits) => messageOf(() => createLimiter({ limits }), 'INVALID_CONFIG');

  it.each([
    ['1000/calendar day', '2027-03-17T00:00', '2027-03-18T00:00'],
    ['1k per Calendar Week', '2027-03-15T00:00', '2027-03-22T00:00'],
    ['1000/calendar month', '2027-03-01T00:00', '2027-04-01T00:00'],
    ['1,000 requests a calendar-year', '2027-01-01T00:00', '2028-01-01T00:00'],
  ])('%s follows the calendar in UTC', (text, ...period) =>
    expect(periodAt(text, '2027-03-17T23:30Z')).toEqual(period),
  );

  it('names a calendar window by its unit, beside other rates', () => {
    expect(createLimiter({ limits: '10/s; 1000/calendar month' }).tryConsumeSync('k').limits).toMatchObject([
      { name: '1s', limit: 10 },
      { name: 'month', limit: 1000 },
    ]);
  });

  it.each([
    ['1000/month', 'month'],
    ['1k per mo', 'month'],
    ['1000/1 month', 'month'],
    ['1000/year', 'year'],
    ['1000/calendar hour', 'month'],
  ])('%s is an error that offers the calendar %s', (text, unit) => {
    expect(errorIn(text)).toContain(`'1000/calendar ${unit}'`);
  });
});

describe('30 December 2011, which Samoa skipped', () => {
  const inApia = (per, anchor) => calendarWindow({ limit: 5, per, timeZone: 'Pacific/Apia', anchor });

  it('has no period of its own', () => {
    expect(periodAt(inApia('day'), '2011-12-30T09:59:59.999Z')).toEqual(['2011-12-29T10:00', '2011-12-30T10:00']);
    expect(periodAt(inApia('day'), '2011-12-30T10:00Z')).toEqual(['2011-12-30T10:00', '2011-12-31T10:00']);
    const atNine = inApia('day', '2020-01-01T09:00');
    expect(periodAt(atNine, '2011-12-30T12:00Z')).toEqual(['2011-12-29T19:00', '2011-12-30T19:00']);
    expect(periodAt(atNine, '2011-12-30T19:00Z')).toEqual(['2011-12-30T19:00', '2011-12-31T19:00']);
  });

  it('leaves its week six days, and moves a billing day to the 31st', () => {
    expect(periodAt(inApia('week'), '2011-12-28Z')).toEqual(['2011-12-26T10:00', '2012-01-01T10:00']);
    expect(periodAt(inApia('month', '2011-01-30'), '2012-01-10Z')).toEqual(['2011-12-30T10:00', '2012-01-29T10:00']);
  });
});

it.concurrent.each(['Pacific/Chatham', 'America/Santiago'])(
  'a process in %s finds the recorded periods',
  async (TZ) => {
    const vectors = fileURLToPath(new URL('../vectors/calendar.json', import.meta.url));
    const script = fileURLToPath(new URL('print-periods.js', import.meta.url));
    const { stdout } = await promisify(execFile)(process.execPath, [script, vectors], { env: { ...process.env, TZ } });
    const periods = JSON.parse(readFileSync(vectors, 'utf8')).map((row) => row.slice(-2));
    expect(JSON.parse(stdout)).toEqual({ ownZone: TZ, periods });
  },
);

// The report in a real browser.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { exampleLog } from '../../scripts/replay-example.js';
import { scratchFolder } from '../cli/support.js';
import { launchBrowser } from '../support/browser.js';
import { caddyLog, flagsFor, HOSTILE_TEXTS, jsonOf, times } from './support.js';

const EXAMPLE_POLICY = ['--policy', 'examples/replay/headgate.yaml'];
const WIDTHS = [1280, 340];

let browser;
beforeAll(async () => {
  browser = await launchBrowser();
});
afterAll(() => browser?.close());

/** Fails the test if the page asks for anything but itself, or logs an error. */
async function openReport(log, flags, options = {}) {
  const path = join(scratchFolder(), 'report.html');
  const result = await jsonOf(['replay', '-', ...flags, '--html', path], log);
  const page = await browser.newPage({ offline: true, ...options });
  const url = pathToFileURL(path).href;
  const faults = [];
  page.on('request', (request) => request.url() !== url && faults.push(request.url()));
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => faults.push(message.text()));
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(url);
  return { page, result };
}

/** For each chart, the colours of the page that it has been painted with. */
const paintOf = (page) =>
  page.$$eval('canvas', (canvases) =>
    canvases.map((canvas) => {
      const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
      const pixels = new Set(new Uint32Array(data.buffer));
      const isPainted = (name) => {
        const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`).slice(1);
        return pixels.has(Number.parseInt(`ff${hex.match(/../g).reverse().join('')}`, 16));
      };
      return ['allowed', 'refused', 'text'].filter(isPainted).join(' ');
    }),
  );

async function expectToFitEachWidth(page) {
  const misfit = () => ({
    page: document.documentElement.scrollWidth - innerWidth,
    charts: [...document.querySelectorAll('[data-chart]')].filter(
      (chart) => chart.querySelector('canvas').clientWidth !== chart.clientWidth,
    ).length,
  });
  for (const width of WIDTHS) {
    await page.setViewportSize({ width, height: 800 });
    await expect.poll(() => page.evaluate(misfit)).toEqual({ page: 0, charts: 0 });
  }
}

test.each(['light', 'dark'])('it draws every chart, wide and narrow, in %s', async (colorScheme) => {
  const { page } = await openReport(exampleLog(), EXAMPLE_POLICY, { colorScheme });
  await expectToFitEachWidth(page);
  // The limit is drawn in the colour of text.
  const [overTime, spread] = ['allowed refused', 'allowed refused text'];
  await expect.poll(() => paintOf(page)).toEqual([overTime, overTime, spread, overTime, spread]);
});

test('its figures are those of the JSON', async () => {
  const { page, result } = await openReport(exampleLog(), EXAMPLE_POLICY);
  const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
  const valuesOf = async (selector) => JSON.parse(await page.locator(selector).first().getAttribute('data-values'));
  expect(await page.textContent('.totals .refused dd')).toContain(result.refused.toLocaleString('en-US'));
  expect((await valuesOf('[data-chart]')).rows.map(sum)).toEqual([result.allowed, result.refused]);
  for (const [index, { matched, refused, keysRefused, top }] of result.rules.entries()) {
    expect((await valuesOf(`#rule-${index} [data-chart=time]`)).rows.map(sum)).toEqual([matched - refused, refused]);
    const { bands, limit } = await valuesOf(`#rule-${index} [data-chart=spread]`);
    expect(sum(bands.filter(({ from }) => from > limit).map(({ keys }) => keys))).toBe(keysRefused);
    expect(await page.locator(`#rule-${index} .key`).allTextContents()).toEqual(top.map(({ key }) => key));
  }
});

test('pointing at a bar gives its time in UTC and its counts', async () => {
  const { page } = await openReport(caddyLog(times(5)), flagsFor('2/min'), { timezoneId: 'Asia/Tokyo' });
  await page.locator('.u-over').first().hover();
  await expect
    .poll(() => page.locator('[data-chart=time] .u-value').allTextContents())
    .toEqual(['2026-03-02 09:00:00', '2', '3']);
});

test('hostile text is shown as text, and breaks no layout', async () => {
  const [name, tier] = HOSTILE_TEXTS;
  const requests = HOSTILE_TEXTS.flatMap((text) =>
    times(2, { agent: text, request: `GET /${encodeURIComponent(text)}` }),
  );
  const rules = [
    { name, key: 'path', limits: '1/min' },
    { name: 'tiered', tier: 'header:user-agent', limits: '99/min', tiers: { [tier]: '9/min' }, shadow: true },
  ];
  const { page } = await openReport(caddyLog(requests), flagsFor({ rules }));
  expect(await page.evaluate(() => [window.isHacked, document.scripts.length, document.images.length])).toEqual([
    undefined,
    1,
    0,
  ]);
  const agents = await page.locator('#rule-0 td.agent').allTextContents();
  expect(agents.slice(0, 3)).toEqual(HOSTILE_TEXTS.slice(0, 3));
  expect(agents[4]).toBe(String.raw`abc\u202efdp.exe\u2066\u200b\u2028`);
  expect(await page.textContent('#rule-0 h2')).toContain(name);
  expect(await page.textContent('#rule-1')).toContain(`tier ${tier}`);
  await expectToFitEachWidth(page);
});

test.each([
  ['no request', [], '1/min', []],
  ['one request', [{}], '1/min', ['allowed', 'allowed text']],
  ['a limit of 0', [{}], '0/min', ['refused', 'refused text']],
  [
    'months of log',
    times(50, (week) => ({ at: week * 604_800_000 })),
    '1000000/calendar month',
    ['allowed', 'allowed text'],
  ],
])('it draws %s', async (_, requests, limits, paint) => {
  const { page } = await openReport(caddyLog(requests), flagsFor(limits), { deviceScaleFactor: 2 });
  await expect.poll(() => paintOf(page)).toEqual(paint);
});

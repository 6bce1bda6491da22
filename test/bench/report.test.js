import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { drawChart } from '../../bench/chart.js';
import { runIsolated } from '../../bench/isolate.js';
import { NOT_MEASURED, tablesIn, withoutTargets, withSection } from '../../bench/page.js';
import { speedTable, table, withRatios } from '../../bench/tables.js';
import { callsBySecond, TIERS } from '../../bench/traffic-calls.js';

const EMPTY = 'Before\n<!-- figures: written by npm run bench -->\n<!-- end of figures -->\nAfter\n';
const RUN = {
  machine: 'Measured here.',
  sections: ['traffic', 'hot', 'size'].map((id) => ({ id, title: `On ${id}` })),
};

const tableOf = (figure) => table(['', 'Figure'], [['a', figure]]);
const rowOf = (label, perSecond, more) => ({ label, perSecond, spread: 0, p50Ms: 1, p99Ms: 2, ...more });
const SPEEDS = speedTable(
  withRatios([
    rowOf('headgate, fixed window', 500, { target: 3, perRedisCore: 40_000 }),
    rowOf('a peer', 1000, { isPeer: true, perRedisCore: 80_000 }),
  ]),
);

describe('the page', () => {
  test("gets one section's new tables, and keeps the others and its prose", () => {
    let page = withSection(EMPTY, RUN, 'size', `${tableOf(1)}\n\n${tableOf('$&')}`);
    page = withSection(page, RUN, 'hot', NOT_MEASURED);
    page = withSection(page, RUN, 'traffic', tableOf(2));
    page = withSection(page, RUN, 'hot', tableOf(3));
    expect([...tablesIn(page)]).toEqual([
      ['traffic', tableOf(2)],
      ['hot', tableOf(3)],
      ['size', `${tableOf(1)}\n\n${tableOf('$&')}`],
    ]);
    expect(page).toMatch(/^Before\n.*\n\nMeasured here\.\n\n### On traffic\n[\s\S]*\nAfter\n$/);
  });

  test('gets no targets', () => {
    expect(SPEEDS).toContain('3: **missed**');
    const noted = table(['', 'Longest (target at 10: 50 ms)'], [['a (target: 1)', '**60 ms**']]);
    const [speeds, other] = withoutTargets(`${SPEEDS}\n\n${noted}`).split('\n\n');
    expect(speeds.split('\n')[2]).toBe('| headgate, fixed window | 500 ±0% | 0.50 | 1 ms | 2 ms | 40,000 |');
    expect(other).toBe(table(['', 'Longest'], [['a', '60 ms']]));
    expect(withSection(EMPTY, RUN, 'hot', SPEEDS)).not.toMatch(/target|missed/i);
  });

  test('gives the chart its figures, but for a section that failed', () => {
    const page = withSection(withSection(EMPTY, RUN, 'traffic', SPEEDS), RUN, 'hot', NOT_MEASURED);
    const chart = drawChart(tablesIn(page));
    for (const text of ['>40,000<', '>80,000<', '>0.50<']) expect(chart).toContain(text);
    expect(chart).not.toMatch(/NaN|Infinity|undefined|one key/);
  });
});

describe('a section in its own process', () => {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-section-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  function run(name, code, timeoutMs = 30_000) {
    writeFileSync(join(folder, name), code);
    return runIsolated(join(folder, name), [], timeoutMs);
  }

  test('gives its tables', async () => {
    expect(await run('works.cjs', "process.send('tables', () => process.exit());")).toBe('tables');
  });

  test('fails if it hangs', async () => {
    await expect(run('hangs.cjs', 'setInterval(() => {}, 1000);', 100)).rejects.toThrow('had not ended after 0.1 s');
  });

  test('fails if it crashes, and leaves no server running', async () => {
    const listen = "const s = net.createServer().listen(0, '127.0.0.1', () => console.log(String(s.address().port)))";
    const code = `require('node:child_process').spawn(process.execPath, ['-e', "${listen}"]).stdout.once('data', (port) => {
      require('node:fs').writeFileSync(__dirname + '/port', port);
      process.exit(3);
    });`;
    await expect(run('crashes.cjs', code)).rejects.toThrow('ended with code 3');
    const port = Number(readFileSync(join(folder, 'port'), 'utf8'));
    const tryPort = () =>
      new Promise((resolve) => {
        const socket = connect(port, '127.0.0.1', () => resolve(void socket.destroy()));
        socket.on('error', ({ code }) => resolve(code));
      });
    await expect.poll(tryPort).toBe('ECONNREFUSED');
  });
});

test("the leading case refuses one call in twenty, and no other key nears its tier's limit", () => {
  const calls = Array.from({ length: 80 }, callsBySecond()).flat();
  const allowed = calls.filter(({ isAllowed }) => isAllowed);
  expect(allowed.length / calls.length).toBe(0.95);
  const shares = new Map();
  for (const { key, tier, cost } of allowed) shares.set(key, (shares.get(key) ?? 0) + cost / TIERS[tier]);
  expect([...shares].filter(([, share]) => share > 0.9)).toEqual([]);
});

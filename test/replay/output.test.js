import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { ProgressBar } from '../../src/cli/replay/progress.ts';
import { widthOf } from '../../src/cli/width.ts';
import { BIN, fileWith, headgate, scratchFolder } from '../cli/support.js';
import { caddyLog, flagsFor, HOSTILE_TEXTS, nginxLog, replayed, times } from './support.js';

afterEach(() => vi.restoreAllMocks());

const run = (log, policy, flags = [], options = {}) =>
  headgate(['replay', '-', ...flagsFor(policy), ...flags], { stdin: log, ...options });

/** All that the command writes: as text, as JSON and as a page. */
async function outputsOf(log, policy) {
  const page = join(scratchFolder(), 'report.html');
  const [text, json] = [await run(log, policy, ['--html', page]), await run(log, policy, ['--json'])];
  expect([text.status, json.status], text.stderr).toEqual([0, 0]);
  return { text: text.stdout, notes: text.stderr, json: json.stdout, page: readFileSync(page, 'utf8') };
}

test('the terminal gets the totals, the rules, who was refused and a chart', async () => {
  const agent = 'Mozilla/5.0 (compatible; ExampleBot/2.1; +https://bot.example)';
  const log = nginxLog([...times(8, { agent }), ...times(2, { at: 3000, address: '192.0.2.2' }), { at: 4000, agent }]);
  expect(await run(log, '4/min')).toEqual({
    status: 0,
    stderr: '',
    stdout: `11 requests from 2026-03-02 09:00:00 to 09:00:04 UTC
6 allowed, 5 refused (45.5%)

Rule    Limits  Matched  Refused  Share  Keys  Keys refused
limits  4/min        11        5  45.5%     2             1

Most refused  Rule    Requests  Refused  User agent
192.0.2.1     limits         9        5  ExampleBot/2.1

Each 1s from 2026-03-02 09:00:00
allowed  █  ▄   up to 4
refused  █   ▂  up to 4
`,
  });
});

test('skipped lines, late ones and what was not judged go to standard error', async () => {
  const log = `${nginxLog(times(30, (index) => ({ at: index * 1000 })))}junk\n`;
  const { stdout, stderr } = await run(log, { rules: [{ name: 'api', key: 'header:x-api-key', limits: '99/min' }] });
  expect(stderr).toMatch(/Skipped 1 line: not in a known format\.\n {2}standard input:31: .*: junk\n/);
  expect(stderr).toContain("Rule api reads header:x-api-key, which the log lacks, so the client's address stood in");
  expect(stdout).not.toMatch(/junk|x-api-key/);

  const late = nginxLog([...times(3000, (index) => ({ at: (index + 1) * 1000 })), { at: 0 }]);
  const logs = [fileWith(late, 'access.log'), '--limits', '99/min', '--reorder', '1'];
  expect((await headgate(['replay', ...logs])).stderr).toMatch(/1 request was left out .* --reorder/);
});

test('header, query and cookie values are masked everywhere, in skipped lines too', async () => {
  const sources = ['header:x-tenant', 'query:sig', 'cookie:sid', 'header:user-agent'];
  const policy = {
    rules: [...sources, ['address', 'query:sig']].map((key, index) => ({ name: `r${index}`, key, limits: '1/min' })),
  };
  const headers = { 'X-Tenant': 'one-SECRET-value-0123456', Cookie: 'sid=two-SECRET-value-0123456' };
  const log = caddyLog(times(2, { request: 'GET /?sig=SECRET', headers, agent: 'four-SECRET-value-0123456' }));
  const cutLines = [
    '{"request":{"uri":"/?a=1\\u0026sig=SECRET","headers":{"X-Tenant":["SECRET"],"Cookie":["sid=SECRET',
    '192.0.2.1 - - [yesterday] "GET /?sig=SECRET HTTP/1.1" 200 2 "-" "-"',
  ];
  const outputs = await outputsOf(log + cutLines.join('\n'), policy);
  expect(JSON.parse(outputs.json)).toMatchObject({
    skippedLines: [{}, {}],
    rules: times(5, { top: [{ refused: 1 }] }),
  });
  expect(outputs.text).toContain('192.0.2.1, ');
  for (const [name, output] of Object.entries(outputs)) expect(output.includes('SECRET'), name).toBe(false);
});

test('text from a log stays text, and keeps to its column', async () => {
  const requests = HOSTILE_TEXTS.flatMap((text) =>
    times(2, { agent: text, request: `GET /${encodeURIComponent(text)}` }),
  );
  const log = `${caddyLog(requests)}\x1b[2Jjunk\u202e\n`;
  const outputs = await outputsOf(log, { rules: [{ name: 'pages', key: 'path', limits: '1/min' }] });
  for (const [name, output] of Object.entries(outputs)) {
    expect(output.replaceAll('\n', '').match(/[\p{Cc}\p{Cf}\p{Zl}]/u)?.[0], name).toBeUndefined();
  }
  expect(JSON.parse(outputs.json).rules[0].top[3].userAgent).toBe(HOSTILE_TEXTS[3]);
  expect(outputs.page.match(/<script|<img/g)).toEqual(['<script']);

  const rows = outputs.text.split('\n\n')[2].split('\n').slice(1);
  expect(rows).toHaveLength(HOSTILE_TEXTS.length);
  expect(new Set(rows.map((row) => widthOf(row.slice(0, row.indexOf('  pages  '))))).size).toBe(1);
  expect(Math.max(...rows.map(widthOf))).toBeLessThanOrEqual(100);
});

test("the page carries its chart library's licence, and names no folder", async () => {
  const { page } = await outputsOf(nginxLog([{}]), { rules: [{ name: 'a', limits: '1/min' }] });
  expect(page).toContain(readFileSync('node_modules/uplot/LICENSE', 'utf8').replaceAll('\r', ''));
  expect(page).toContain('What policy.json would have done');
  expect(page).not.toContain('headgate-cli-');
});

test('the report is written though the reader of standard output has gone', async () => {
  const page = join(scratchFolder(), 'report.html');
  const child = spawn(process.execPath, [BIN, 'replay', '-', '--limits', '1/min', '--html', page]);
  child.stdout.destroy();
  child.stdin.end(nginxLog([{}]));
  expect(await once(child, 'exit')).toEqual([0, null]);
  expect(readFileSync(page, 'utf8')).toContain('would have done');
});

describe('mistakes', () => {
  test.each([
    [[], 2, '--policy headgate.yaml, or --limits'],
    [['--limits', '1/s', '--policy', 'p.yaml'], 2, 'cannot be used with'],
    [['--limits', '100'], 2, "'100/min'"],
    [['--limits', '1/s', '--time-zone', 'Mars/Base'], 2, '--time-zone'],
    [['--limits', '1/s', '--top', '-1'], 2, '--top'],
    [['--policy', 'no-such.yaml'], 1, 'no-such.yaml'],
    [['no-such.log', '--limits', '1/s'], 1, 'no-such.log'],
    [['--limits', '1/s', '--html', 'no/such/report.html'], 1, 'folder does not exist'],
    [['--limits', '1/s', '--html', 'test'], 1, 'no file'],
    [['--limits', '1/s', '--html', '-'], 1, 'no file'],
  ])('%j ends with %i', async (flags, status, message) => {
    const ended = await headgate(['replay', '-', ...flags], { stdin: nginxLog([{}]) });
    expect(ended).toEqual({ status, stdout: '', stderr: expect.stringContaining(message) });
  });

  test('a report takes the place of an earlier one, but never of a log', async () => {
    const [log, report] = [fileWith(nginxLog([{}]), 'access.log.1'), fileWith('old', 'report.html')];
    expect(await run('', '1/min', ['--html', log])).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('no web page'),
    });
    expect(readFileSync(log, 'utf8')).toBe(nginxLog([{}]));
    await replayed('', '1/min', '--html', report);
    expect(readFileSync(report, 'utf8')).toContain('There is no request');
  });
});

describe('the progress bar', () => {
  function slowTime() {
    let nowMs = 0;
    vi.spyOn(performance, 'now').mockImplementation(() => (nowMs += 1000));
  }

  test.each([
    [true, {}, /^(\r.\[K█+░* \d+% of 0 MB, \w+ left)+\r.\[K$/],
    [true, { TERM: 'dumb' }, /^$/],
    [false, {}, /^$/],
  ])('in a long run, with isTTY %s and %j', async (isTTY, env, shown) => {
    const log = fileWith(nginxLog([{}]), 'access.log');
    slowTime();
    expect((await headgate(['replay', log, '--limits', '1/min'], { isTTY, env })).stderr).toMatch(shown);
  });

  test('waits before it shows, and fits the line', () => {
    const now = vi.spyOn(performance, 'now').mockReturnValue(0);
    const stream = { isTTY: true, columns: 9, write: vi.fn() };
    const bar = new ProgressBar(stream, {});
    for (const nowMs of [100, 600, 610]) {
      now.mockReturnValue(nowMs);
      bar.show(52e6, undefined);
    }
    expect(stream.write.mock.calls).toEqual([['\r\x1b[K52 MB re']]);
  });
});

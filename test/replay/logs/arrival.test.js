import { execFileSync } from 'node:child_process';
import { open, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readLogs } from '../../../src/replay/logs/index.ts';
import { essenceOf, filesOf, lineAt, range, read, readPaths, sample, targetsOf, textOf } from './support.js';

const ISO = '2026-12-25T08:42:40.123456789Z';
const linesOf = (name) => sample(name).toString().trimEnd().split('\n');
const docker = (log, stream = 'stdout') => JSON.stringify({ log, stream, time: ISO });

test.each([
  ['syslog', (line) => `Dec  5 08:42:40 web-1 nginx: ${line}`],
  ['syslog from a socket', (line) => `<134>Dec 25 08:42:40 haproxy[14]: ${line}`],
  ['rsyslog', (line) => `2026-12-25T08:42:40.123456+01:00 web-1 docker/3f2a[7]: ${line}`],
  ['RFC 5424', (line) => `<134>1 ${ISO} web-1 proxy 14 - - ${line}`],
  ['RFC 5424 with data', (line) => `<134>1 ${ISO} web-1 proxy 14 - [origin ip="10.0.0.1"] \ufeff${line}`],
  ["Docker's json-file", (line) => docker(`${line}\n`)],
  ['docker logs -t', (line) => `${ISO} ${line}`],
  ['docker compose', (line) => `web-1  | ${line}`],
  ['docker compose with colours and times', (line) => `\u001b[36mweb-1  | \u001b[0m${ISO} ${line}`],
  ['CRI', (line) => `${ISO} stdout F ${line}`],
  ['kubectl logs --prefix', (line) => `[pod/web-5d9/proxy] ${line}`],
  ['journalctl -o json', (line) => JSON.stringify({ MESSAGE: line, _PID: '14' })],
  ['grep', (line) => `logs/access.log.1:${line}`],
])('each sample reads the same through %s', async (_, wrap) => {
  for (const name of ['nginx-combined', 'apache-vhost_combined', 'caddy-json', 'haproxy-httplog']) {
    expect(essenceOf(await read(linesOf(name).map(wrap)))).toEqual(essenceOf(await read(sample(name))));
  }
});

test("--format still takes off Docker's wrapping", async () => {
  expect(await read([docker(`${lineAt(0)}\n`)], { format: 'nginx' })).toMatchObject({ requests: 1 });
});

test('a long line that Docker or CRI has split is joined, around the other stream', async () => {
  const target = `/${'a'.repeat(20_000)}`;
  const [start, end] = [lineAt(0, target).slice(0, 16_384), lineAt(0, target).slice(16_384)];
  for (const lines of [
    [docker(start), docker('oops\n', 'stderr'), docker(`${end}\n`), docker(start)],
    [`${ISO} stdout P ${start}`, `${ISO} stderr F oops`, `${ISO} stdout F ${end}`, `${ISO} stdout P ${start}`],
  ]) {
    const log = await read(lines);
    expect(targetsOf(log)).toEqual([target]);
    expect(log.skippedLines.map(({ reason }) => reason)).toEqual(['not in a known format', 'cut short']);
  }
});

const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

test.each([
  ['as it is', (text) => text],
  ['with CRLF', (text) => text.replaceAll('\n', '\r\n')],
  ['with CR', (text) => text.replaceAll('\n', '\r')],
  ['with blank lines', (text) => `\n${text.replaceAll('\n', '\n \n')}`],
  ['with no last line end', (text) => text.trimEnd()],
  ['with a BOM', (text) => `\ufeff${text}`],
  ['after the zeros of a truncated file', (text) => '\0'.repeat(500) + text],
  ['in UTF-16', utf16],
  ['in big-endian UTF-16', (text) => utf16(text).swap16()],
  ['gzipped', (text) => gzipSync(text)],
  ['gzipped in UTF-16', (text) => gzipSync(utf16(text))],
  ['as joined gzip files', (text) => Buffer.concat([gzipSync(text.slice(0, 900)), gzipSync(text.slice(900))])],
  ['gzipped and padded', (text) => Buffer.concat([gzipSync(text), Buffer.alloc(40)])],
])('a log reads the same %s, in chunks of any size', async (_, change) => {
  const text = textOf(linesOf('caddy-json').slice(22, 27));
  const expected = essenceOf(await read(text));
  for (const chunkBytes of [3, 65_536]) {
    const log = await read(change(text), { chunkBytes });
    expect([essenceOf(log), log.skipped, log.warnings]).toEqual([expected, 0, []]);
  }
});

describe('JSON that is not an object on each line', () => {
  const records = range(3, (index) => ({ ts: 1772366400, ip: '192.0.2.1', req: { url: `/${index}}"],{\\` } }));
  const indented = (value) => JSON.stringify(value, null, 2);

  test.each([
    ['an array on one line', JSON.stringify(records)],
    ['an indented array', indented(records)],
    ['an indented array from Windows', `\ufeff${indented(records).replaceAll('\n', '\r\n')}`],
    ['indented objects', textOf(records.map(indented))],
    ['joined arrays', gzipSync(textOf(records.map((record) => JSON.stringify([record]))))],
  ])('is read as %s, in chunks of any size', async (_, content) => {
    for (const chunkBytes of [1, 65_536]) {
      const log = await read(content, { chunkBytes });
      expect([targetsOf(log), log.skipped]).toEqual([records.map(({ req }) => req.url), 0]);
    }
  });

  test('may be longer than any line', async () => {
    const long = range(30, () => ({ ...records[0], padding: 'x'.repeat(50_000) }));
    expect(await read(JSON.stringify(long))).toMatchObject({ requests: 30, skipped: 0 });
  });

  test('has its skipped objects and other text named by their own lines', async () => {
    const [whole, timeless] = [indented(records[0]), indented({ ip: '192.0.2.1', path: '/' })];
    const log = await read([whole, timeless, 'junk', '{"cut": "sho', whole, whole.slice(0, 20)].join('\n'));
    expect(log.requests).toBe(2);
    expect(log.skippedLines.map(({ line, reason }) => `${line} ${reason}`)).toEqual([
      '8 no time',
      '12 not in a known format',
      '13 not one whole JSON object',
      '21 cut short',
    ]);
  });
});

describe('broken gzip', () => {
  const targets = range(3000, (index) => `/${index}`);
  const packed = gzipSync(textOf(targets.map((target, index) => lineAt(index, target))));

  test('that is cut short gives all that came before', async () => {
    const log = await read(packed.subarray(0, -40));
    expect(log.requests).toBeGreaterThan(2980);
    expect(targetsOf(log)).toEqual(targets.slice(0, log.requests));
    expect(log.warnings).toEqual([expect.stringMatching(/^standard input is gzip that is cut short/)]);
  });

  test('that is followed by something else is reported', async () => {
    const log = await read(Buffer.concat([packed, Buffer.from(textOf(range(2000, lineAt)))]));
    expect(log.requests).toBeGreaterThan(2000);
    expect(log.warnings).toEqual([expect.stringMatching(/is gzip that is damaged/)]);
  });
});

test('bad UTF-8 spoils only itself', async () => {
  const log = await read(Buffer.from(textOf([lineAt(0, '/caf\xe9'), '\xff\xc3', lineAt(1, '/next')]), 'latin1'));
  expect([targetsOf(log), log.skipped]).toEqual([['/caf\ufffd', '/next'], 1]);
});

test('skipped lines are counted, and the first five shown as harmless text', async () => {
  const others = range(7, (index) => `\u001b]0;x\u0007 worker ${index} started\u202e`);
  const log = await read(textOf([lineAt(0), ...others, lineAt(1, '/', 'proxy.test')]) + lineAt(2).slice(0, 50));
  expect(log.skippedReasons).toEqual([
    { reason: 'not in a known format', lines: 7 },
    { reason: 'a client that is not an IP address', lines: 1 },
    { reason: 'cut short', lines: 1 },
  ]);
  expect([log.requests, log.skipped, log.skippedLines.length]).toEqual([1, 9, 5]);
  expect(log.skippedLines[0]).toEqual({
    path: 'standard input',
    line: 2,
    reason: 'not in a known format',
    text: '\\u{1b}]0;x\\u{7} worker 0 started\\u{202e}',
  });
});

test('an endless line is skipped without being held', async () => {
  const pieces = [];
  let kept;
  async function* stdin() {
    yield Buffer.from(`${lineAt(0)}\n`);
    for (let count = 0; count < 40; count++) {
      const piece = Buffer.alloc(512 * 1024, 'x');
      pieces.push(new WeakRef(piece.buffer));
      yield piece;
    }
    await new Promise(setImmediate);
    globalThis.gc();
    kept = pieces.filter((piece) => piece.deref() !== undefined).length;
    yield Buffer.from(`\n${lineAt(1)}\n`);
  }
  const log = await readPaths(['-'], { stdin: stdin() });
  expect(log).toMatchObject({ requests: 2, skippedLines: [{ line: 2, reason: 'longer than 1 MB' }] });
  expect(kept).toBeLessThan(4);
});

test('no long line sends a pattern astray', async () => {
  const starts = ['', '192.0.2.1 - ', lineAt(0).slice(0, 50), lineAt(0), '[2026-03-01T12:00:00Z] "', '<1>1 - - - - - '];
  const fills = [' ', '1', '1.', ':', '\\', ' [0123456789] "', '" 1 ', '1.1, ', '[]', ' a="x'];
  const lines = starts.flatMap((start) => fills.map((fill) => `${start}${fill.repeat(200_000 / fill.length)}ms`));
  const log = await read([lineAt(0), ...lines]);
  expect(log.requests + log.skipped).toBe(61);
});

describe('a file of which nothing is understood', () => {
  test.each([
    ['other text', ['', 'Starting up', 'Ready'], /Line 2 \(not in a known format\):\n {2}Starting up\n.*--field time=/],
    ['JSON with other names', ['banner', '{"when":1772366400}'], /Line 2 \(no time\).*--field time=when/s],
    ['JSON with no address', ['{"ts":1772366400}'], /no client address.*--field address=/s],
    ['broken JSON', "{'ts': 1772366400}", /through jq/],
    ['dates either way round', ['time,ip', '01/03/2026 12:00,192.0.2.1'], /day or the month first.*year first/s],
    ['zstd', Buffer.from('28b52ffd0000', 'hex'), /packed with zstd.*zstd -dc/],
  ])('is an error that says what to do: %s', async (_, content, message) => {
    await expect(read(content)).rejects.toMatchObject({
      code: 'INVALID_ARGUMENT',
      message: expect.stringMatching(message),
    });
  });

  test('stops the run before any other file is replayed', async () => {
    const paths = filesOf([range(100, lineAt), ['Starting up']]);
    const batches = [];
    await expect(readLogs({ paths, reorder: 1 }, (batch) => batches.push(batch))).rejects.toThrow(
      `No line of ${paths[1]}`,
    );
    expect(batches).toEqual([]);
  });

  test('is not one that is empty, or has only headings', async () => {
    const paths = filesOf(['', gzipSync(''), ['#Version: 1.0', '#Fields: date time c-ip'], ['time,ip']]);
    expect(await readPaths(paths)).toMatchObject({ requests: 0, skipped: 0, firstMs: undefined, warnings: [] });
  });
});

test('a missing file or a folder is an error, and a file given twice is read once', async () => {
  const [path] = filesOf([[lineAt(0)]]);
  await expect(readPaths([path, `${path}.2`])).rejects.toThrow(`Cannot read ${path}.2: there is no such file`);
  await expect(readPaths([dirname(path)])).rejects.toThrow('is a folder');
  expect(await readPaths([path, path])).toMatchObject({
    requests: 1,
    warnings: [`${path} was given twice, and is read once.`],
  });
});

test('progress is in bytes on disk, and has no total with a pipe', async () => {
  const contents = [gzipSync(textOf(range(50, lineAt))), textOf(range(1500, lineAt))];
  const [paths, total] = [filesOf(contents), contents[0].length + contents[1].length];
  const calls = [];
  const onProgress = (...figures) => calls.push(figures);
  await readPaths(paths, { onProgress });
  expect([calls[0][0] < total, calls.at(-1)]).toEqual([true, [total, total]]);
  await readPaths([...paths, '-'], { onProgress, stdin: Readable.from([Buffer.from('\n')]) });
  expect(calls.at(-1)).toEqual([total + 1, undefined]);
});

test("the caller's error ends the reading, and closes the input", async () => {
  const stdin = Readable.from(range(50, () => Buffer.from(textOf(range(20, () => lineAt(0))))));
  const refuse = () => Promise.reject(new Error('enough'));
  await expect(readLogs({ paths: ['-'], stdin, reorder: 1 }, refuse)).rejects.toThrow('enough');
  expect([stdin.destroyed, stdin.readableEnded]).toEqual([true, false]);
});

test.each([
  [{ paths: [] }, 'Name a log file'],
  [{ format: 'squid' }, "--format is 'squid'"],
  [{ fields: ['time'] }, "--field is 'time'"],
  [{ fields: ['colour=red'] }, "--field is 'colour=red'"],
  [{ timeZone: '+02:00' }, "--time-zone is '+02:00'"],
  [{ trustProxy: 'true' }, "--trust-proxy is 'true'"],
  [{ reorder: '5m' }, "--reorder is '5m'"],
])('%j is refused', async (options, message) => {
  await expect(read('', options)).rejects.toMatchObject({
    code: 'INVALID_CONFIG',
    message: expect.stringContaining(message),
  });
});

describe('a named pipe', () => {
  function pipeBeside(path) {
    const pipe = join(dirname(path), 'pipe');
    execFileSync('mkfifo', [pipe]);
    return pipe;
  }

  test('is read whole, and merged with files', async () => {
    const [file] = filesOf([[lineAt(1, '/file')]]);
    const pipe = pipeBeside(file);
    const lines = range(3000, (index) => lineAt(2 * index, `/${index}`));
    const [log] = await Promise.all([readPaths([pipe, file]), writeFile(pipe, textOf(lines))]);
    expect(targetsOf(log)).toEqual(range(3000, (index) => `/${index}`).toSpliced(1, 0, '/file'));
  });

  test("that has stalled does not hold up another file's error", async () => {
    const [junk] = filesOf([['junk']]);
    const pipe = pipeBeside(junk);
    const writer = await open(pipe, 'r+');
    onTestFinished(() => writer.close());
    await writer.write(textOf(range(40, (index) => lineAt(index))));
    await expect(readPaths([pipe, junk])).rejects.toThrow(`No line of ${junk}`);
  });
});

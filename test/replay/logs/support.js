import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { onTestFinished } from 'vitest';
import { readLogs } from '../../../src/replay/logs/index.ts';

export const START_MS = Date.UTC(2026, 2, 1, 12);

export const sample = (name) => readFileSync(new URL(`samples/${name}.log`, import.meta.url));

/** The summary, with the requests themselves as `all`. */
export async function readPaths(paths, options) {
  const all = [];
  const summary = await readLogs({ paths, ...options }, (batch) => void all.push(...batch));
  return { ...summary, all };
}

/** Reads text, bytes or a list of lines as standard input. */
export function read(content, { chunkBytes = 65_536, ...options } = {}) {
  const bytes = Buffer.from(Array.isArray(content) ? textOf(content) : content);
  const chunks = [];
  for (let at = 0; at < bytes.length; at += chunkBytes) chunks.push(bytes.subarray(at, at + chunkBytes));
  return readPaths(['-'], { stdin: Readable.from(chunks), ...options });
}

export const readOne = async (line, options) => (await read([line].flat(), options)).all[0];

export const textOf = (lines) => lines.map((line) => `${line}\n`).join('');

/** Writes files that last for the test, and gives their paths. */
export function filesOf(contents) {
  const folder = mkdtempSync(join(tmpdir(), 'headgate-logs-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return contents.map((content, index) => {
    const path = join(folder, `${index}.log`);
    writeFileSync(path, Array.isArray(content) ? textOf(content) : content);
    return path;
  });
}

/** A combined line, that many seconds after `START_MS`. */
export function lineAt(seconds, target = '/', address = '192.0.2.1') {
  const [, day, month, year, clock] = new Date(START_MS + seconds * 1000).toUTCString().split(' ');
  return `${address} - - [${day}/${month}/${year}:${clock} +0000] "GET ${target} HTTP/1.1" 200 2 "-" "curl/8"`;
}

export const range = (length, make = (index) => index) => Array.from({ length }, (_, index) => make(index));
export const secondsOf = ({ all }) => all.map(({ timeMs }) => (timeMs - START_MS) / 1000);
export const targetsOf = ({ all }) => all.map(({ target }) => target);
export const essenceOf = ({ all }) =>
  all.map(({ timeMs, address, method, target, status, userAgent }) => [
    timeMs,
    address,
    method,
    target,
    status,
    userAgent,
  ]);

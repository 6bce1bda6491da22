import { expect, test } from 'vitest';
import { table } from '../../src/cli/table.ts';
import { jsonText } from '../../src/cli/terminal.ts';
import { duration, printable } from '../../src/cli/text.ts';

const HOSTILE = 'a\x1b[2J\n\r\x07\x7f\x9b\u202e\u200b\u2028\ud800\u{e0041}z';

test('printable escapes what a terminal would obey or hide, and nothing else', () => {
  expect(printable(HOSTILE)).toBe(String.raw`a\u001b[2J\n\r\u0007\u007f\u009b\u202e\u200b\u2028\ud800\udb40\udc41z`);
  expect(printable('Zoë, 東京 🙂')).toBe('Zoë, 東京 🙂');
});

test('JSON is safe to print, and reads back the same', () => {
  const text = jsonText({ key: HOSTILE, waitMs: Infinity });
  expect(text).toMatch(/^[\n -~]+$/);
  expect(JSON.parse(text)).toEqual({ key: HOSTILE, waitMs: null });
});

test.each([
  [0, '0ms'],
  [999, '999ms'],
  [1001, '2s'],
  [59_001, '1m'],
  [90_000, '1m 30s'],
  [3_599_990, '1h'],
  [3_600_001, '1h 1m'],
  [86_399_000, '1d'],
  [90_000_000, '1d 1h'],
  [Infinity, 'forever'],
])('%d ms is shown as %s', (ms, text) => {
  expect(duration(ms)).toBe(text);
});

test('a table aligns wide characters and numbers, and escapes its cells', () => {
  const rows = [
    ['東京', '5'],
    ['a\tb', '1,000'],
  ];
  const text = table({ bold: String }, ['Key', { title: 'N', align: 'right' }], rows);
  expect(text.split('\n')).toEqual(['Key       N', '東京      5', 'a\\tb  1,000']);
});

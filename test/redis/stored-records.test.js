import { readFileSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { test } from './harness.js';
import { readRecords, writeRecord } from './stored-records/dump.js';
import { KINDS, START, setUpKind } from './stored-records/kinds.js';

// A failure here means that the stored format has changed. See stored-records/regenerate.js.
const fixture = JSON.parse(readFileSync(new URL('stored-records/fixture.json', import.meta.url), 'utf8'));

/** The bytes themselves differ from run to run: they hold random stamps, and when Redis may drop the key. */
function shapeOf(value) {
  if (typeof value === 'string') return value.length / 2;
  return Object.fromEntries(Object.entries(value).map(([name, part]) => [name, shapeOf(part)]));
}

describe.each(Object.entries(KINDS))('%s', (name, { peek, history, storedLimits }) => {
  test('is read from the fixture', async ({ client }) => {
    for (const [key, record] of Object.entries(fixture[name])) await writeRecord(client, key, record);
    const { limiter, key, clock } = setUpKind(client, name);
    clock.set(START + 20_000);
    expect(await limiter.peek(key)).toMatchObject(peek);
    expect(await limiter.getLimits(key)).toEqual(storedLimits);
    if (history) expect(await limiter.history(key)).toEqual(history);
  });

  test("is written with the fixture's names and sizes", async ({ client }) => {
    await setUpKind(client, name).write();
    expect(shapeOf(await readRecords(client))).toEqual(shapeOf(fixture[name]));
  });
});

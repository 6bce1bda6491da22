import { readFileSync } from 'node:fs';
import { describe, expect } from 'vitest';
import { test } from './harness.js';
import { readRecords, writeRecord } from './stored-records/dump.js';
import { KINDS, START, setUpKind } from './stored-records/kinds.js';

// A failure here means that the stored format has changed. See stored-records/regenerate.js.
const fixture = JSON.parse(readFileSync(new URL('stored-records/fixture.json', import.meta.url), 'utf8'));

const hexOf = (text) => Buffer.from(text).toString('hex');
/** A time of never, and a cost of 0. */
const HOLE = '00000000000010c30000000000000000';
/** The field with a place's time is named after its holder, which is random. */
const HOLDER = new RegExp(`^${hexOf('time')}.{16}`);

/** The bytes themselves differ from run to run: they hold random stamps, and when Redis may drop the key. */
function shapeOf(value) {
  if (typeof value === 'string') return value.length / 2;
  return Object.entries(value)
    .map(([name, part]) => [name.replace(HOLDER, 'time of a holder '), shapeOf(part)])
    .sort();
}

describe.each(Object.entries(KINDS))('%s', (name, { peek, history, storedLimits, strikes = 0, use, used }) => {
  test('is read from the fixture', async ({ client }) => {
    for (const [key, record] of Object.entries(fixture[name])) await writeRecord(client, key, record);
    const { limiter, key, clock } = setUpKind(client, name);
    clock.set(START + 20_000);
    expect(await limiter.peek(key)).toMatchObject(peek);
    expect(await limiter.getLimits(key)).toEqual(storedLimits);
    expect((await limiter.inspect(key)).strikes).toBe(strikes);
    if (history) expect(await limiter.history(key)).toEqual(history);
    if (use) expect(await use(limiter, key, clock)).toEqual(used);
  });
});

test.for(Object.keys(KINDS).filter((name) => !KINDS[name].isOfFirstRelease))(
  "%s is written with the fixture's names and sizes",
  async (name, { client }) => {
    await setUpKind(client, name).write();
    expect(shapeOf(await readRecords(client))).toEqual(shapeOf(fixture[name]));
  },
);

test.for([
  ['places in a tree', 'tree:'],
  ['log with a cap', 'caps:'],
  ['late refund', 'back:'],
  ['log with holes', HOLE],
  ['window with holes', HOLE],
])('the fixture of %s has what it is named for', ([name, mark]) => {
  expect(JSON.stringify(fixture[name])).toContain(mark === HOLE ? `"${HOLE}"` : hexOf(mark));
});

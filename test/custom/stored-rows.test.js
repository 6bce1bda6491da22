import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { START } from '../redis/stored-records/kinds.js';
import { ROW_KINDS, setUpRowKind } from './stored-rows/kinds.js';

// A failure here means that the stored format has changed.
const fixture = JSON.parse(readFileSync(new URL('stored-rows/fixture.json', import.meta.url), 'utf8'));

/** The bytes themselves hold random stamps. */
const sizesOf = (hexById) => Object.entries(hexById).map(([id, hex]) => [id, hex.length / 2]);

describe.each(ROW_KINDS)('%s', (name, { peek, history, storedLimits, use, used }) => {
  it('is read from the fixture', async () => {
    const { limiter, key, clock } = setUpRowKind(name, fixture[name]);
    clock.set(START + 20_000);
    expect(await limiter.peek(key)).toMatchObject(peek);
    expect(await limiter.getLimits(key)).toEqual(storedLimits);
    if (history) expect(await limiter.history(key)).toEqual(history);
    if (use) expect(await use(limiter, key, clock)).toEqual(used);
  });

  it("is written with the fixture's ids and sizes", async () => {
    const { write, dump } = setUpRowKind(name);
    await write();
    expect(sizesOf(dump())).toEqual(sizesOf(fixture[name]));
  });
});

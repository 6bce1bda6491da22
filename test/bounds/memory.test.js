import { setTimeout as sleep } from 'node:timers/promises';
import { memoryStore } from 'headgate';
import { expect, it } from 'vitest';
import { usedBytes } from '../support/heap.js';
import { LOADS, rigOn } from './loads.js';

/** What dropping the store frees. A weak reference keeps its target until the turn ends. */
async function bytesLeftBy(name, size) {
  const rigs = [rigOn(memoryStore)];
  await LOADS[name].run(rigs[0], size);
  const bytes = await sleep(0).then(usedBytes);
  rigs.pop();
  return bytes - (await sleep(0).then(usedBytes));
}

it.each(['refundedLog', 'refundedWindow'])('the size of a %s follows what is used', async (name) => {
  // An entry that is kept takes 16 bytes or more.
  expect(await bytesLeftBy(name, 50_000)).toBeLessThan(50_000 * 8);
});

it('a log that is used takes what the measure should see', async () => {
  expect(await bytesLeftBy('labels', 1000)).toBeGreaterThan(1000 * 500);
});

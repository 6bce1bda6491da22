// A fleet of one contender, whose calls arrive at a set rate however slowly they are answered. Runs a step per message.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connectFleet, keysOf } from './contenders.js';
import { percentilesOf, serveRounds } from './processes.js';

const settings = JSON.parse(process.argv[2]);
const fleet = await connectFleet(settings);
const keys = keysOf(10_000);

async function step({ offeredPerSecond, durationMs }) {
  const calls = Math.round((offeredPerSecond * durationMs) / 1000);
  const latenciesMs = [];
  const pending = [];
  let wrong = 0;
  await fleet[0].reset(keys[0]);
  const startMs = performance.now();
  const dueMs = (index) => startMs + (index * 1000) / offeredPerSecond;

  async function call(index) {
    const contender = fleet[index % fleet.length];
    if (!contender.isRight(await contender.call(keys[index % keys.length]))) wrong++;
    latenciesMs.push(performance.now() - dueMs(index));
  }

  while (pending.length < calls) {
    // A store gets at most one call in a turn, so any batch is of its own making.
    const end = Math.min(calls, pending.length + fleet.length);
    while (pending.length < end && dueMs(pending.length) <= performance.now()) pending.push(call(pending.length));
    await nextTurn();
  }
  await Promise.all(pending);
  const elapsedMs = performance.now() - startMs;
  const isCountRight = (await fleet[0].used(keys[0])) === Math.ceil(calls / keys.length);
  return { calls, elapsedMs, ...percentilesOf(latenciesMs), wrong, isCountRight };
}

// Makes every record, and lets every store load its script.
await step({ offeredPerSecond: 2 * keys.length, durationMs: 500 });
serveRounds(step);

// One contender in a process of its own, so that no other's code shapes how it is compiled. Runs a round per message.
import { setTimeout as sleep } from 'node:timers/promises';
import { connectFleet, keysOf } from './contenders.js';
import { percentilesOf, serveRounds } from './processes.js';
import { randomFrom, shuffle } from './random.js';

const settings = JSON.parse(process.argv[2]);
// With `restMs`, a round is one pass over the keys, and they are left alone for that long before the next.
const { urls, keyCount, inFlight, restMs } = settings;
const fleet = await connectFleet(settings);
const [contender] = fleet;
const keys = keysOf(keyCount);
// Reading the clock costs as much as a call in memory, so there calls are timed in blocks.
const isInMemory = !urls && !settings.sql;
const BLOCK = isInMemory ? 100 : 1;
let next = 0;
let wrong = 0;
let lastCallMs;

async function awaitedBlock() {
  for (let index = 0; index < BLOCK; index++) {
    if (!contender.isRight(await contender.call(keys[next++ % keyCount]))) wrong++;
  }
}

function syncBlock() {
  for (let index = 0; index < BLOCK; index++) if (!contender.isRight(contender.call(keys[next++ % keyCount]))) wrong++;
}

async function runInMemory(isOver, latenciesMs) {
  for (let startMs = performance.now(); !isOver(startMs); ) {
    if (contender.isSync) syncBlock();
    else await awaitedBlock();
    const endMs = performance.now();
    latenciesMs.push((endMs - startMs) / BLOCK);
    startMs = endMs;
  }
}

async function runOnDatabase(member, isOver, latenciesMs) {
  for (let hasEnded = false; !hasEnded; ) {
    const startMs = performance.now();
    if (!member.isRight(await member.call(keys[next++ % keyCount]))) wrong++;
    latenciesMs.push(performance.now() - startMs);
    for (let untimed = 0; untimed < 7; untimed++) {
      if (!member.isRight(await member.call(keys[next++ % keyCount]))) wrong++;
    }
    hasEnded = isOver(startMs);
  }
}

async function runPass(member, end, latenciesMs) {
  while (next < end) {
    const startMs = performance.now();
    if (!member.isRight(await member.call(keys[next++ % keyCount]))) wrong++;
    latenciesMs.push(performance.now() - startMs);
  }
}

/** Keeps `inFlight` calls going on every connection, and gives their latencies. */
async function run(isOver) {
  const latenciesMs = [];
  const endOfPass = next + keyCount;
  const runOn = (member) => {
    if (restMs) return runPass(member, endOfPass, latenciesMs);
    return isInMemory ? runInMemory(isOver, latenciesMs) : runOnDatabase(member, isOver, latenciesMs);
  };
  await Promise.all(fleet.flatMap((member) => Array.from({ length: inFlight }, () => runOn(member))));
  lastCallMs = performance.now();
  return latenciesMs;
}

async function rest() {
  if (restMs) await sleep(Math.max(0, lastCallMs + restMs - performance.now()));
}

async function round(durationMs) {
  const first = next;
  const checkedKey = keys[first % keyCount];
  await contender.reset(checkedKey);
  const cpuBefore = process.cpuUsage();
  const startMs = performance.now();
  const latenciesMs = await run((nowMs) => nowMs > startMs + durationMs);
  const { user, system } = process.cpuUsage(cpuBefore);
  const elapsedMs = performance.now() - startMs;
  const calls = next - first;
  const slack = contender.usedSlack ?? 0;
  const expected = contender.expectedUsed ?? Math.ceil(calls / keyCount) * (contender.cost ?? 1);
  const shortfall = expected - (await contender.used(checkedKey));
  return {
    calls,
    perSecond: (calls / elapsedMs) * 1000,
    nodeCpuUs: (user + system) / calls,
    ...percentilesOf(latenciesMs),
    wrong,
    isCountRight: shortfall >= 0 && shortfall <= slack,
  };
}

await contender.prepare?.(keys);
const warmUntilMs = performance.now() + 500;
await run((nowMs) => nowMs > warmUntilMs && next >= (contender.warmUpCalls ?? keyCount));
// Keys that come back in the order in which they were first seen lie next to each other in a Map, which flatters it.
if (settings.isShuffled) shuffle(keys, randomFrom(1));
serveRounds(round, rest);

// One contender in a process of its own, so that no other's code shapes how it is compiled. Runs a round per message.
import { connect } from './clients.js';
import { CONTENDERS, keysOf } from './contenders.js';

const { library, variant, urls, keyCount, inFlight } = JSON.parse(process.argv[2]);
const client = urls && (await connect(urls));
const contender = await CONTENDERS[library]({ client, variant, keyCount });
const keys = keysOf(keyCount);
// Reading the clock costs as much as a call in memory, so there calls are timed in blocks.
const BLOCK = client ? 1 : 100;
let next = 0;
let wrong = 0;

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

async function runOnRedis(isOver, latenciesMs) {
  for (let hasEnded = false; !hasEnded; ) {
    const startMs = performance.now();
    if (!contender.isRight(await contender.call(keys[next++ % keyCount]))) wrong++;
    latenciesMs.push(performance.now() - startMs);
    for (let untimed = 0; untimed < 7; untimed++) {
      if (!contender.isRight(await contender.call(keys[next++ % keyCount]))) wrong++;
    }
    hasEnded = isOver(startMs);
  }
}

async function run(isOver) {
  const latenciesMs = [];
  await Promise.all(Array.from({ length: inFlight }, () => (client ? runOnRedis : runInMemory)(isOver, latenciesMs)));
  return Float64Array.from(latenciesMs).sort();
}

async function round(durationMs) {
  const first = next;
  const checkedKey = keys[first % keyCount];
  await contender.reset(checkedKey);
  const startMs = performance.now();
  const latenciesMs = await run((nowMs) => nowMs > startMs + durationMs);
  const elapsedMs = performance.now() - startMs;
  const calls = next - first;
  // A steady contender's clock may have stepped since this key's last call.
  const slack = contender.expectedUsed ? 1 : 0;
  const expected = contender.expectedUsed ?? Math.ceil(calls / keyCount);
  const shortfall = expected - (await contender.used(checkedKey));
  return {
    calls,
    perSecond: (calls / elapsedMs) * 1000,
    p50Ms: latenciesMs[Math.floor(latenciesMs.length * 0.5)],
    p99Ms: latenciesMs[Math.floor(latenciesMs.length * 0.99)],
    wrong,
    isCountRight: shortfall >= 0 && shortfall <= slack,
  };
}

const warmUntilMs = performance.now() + 500;
await run((nowMs) => nowMs > warmUntilMs && next >= (contender.warmUpCalls ?? keyCount));
process.on('message', async (durationMs) => process.send(await round(durationMs)));
process.on('disconnect', () => process.exit());
process.send('ready');

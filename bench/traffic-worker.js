// One library's fleet in the leading case. A round is one second's calls, made as fast as they are answered.
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from './clients.js';
import { percentilesOf, serveRounds } from './processes.js';
import { CHECKED, callsBySecond, SPENT_KEYS, TIERS } from './traffic-calls.js';
import { TRAFFIC_CONTENDERS } from './traffic-contenders.js';

const HISTORY_SECONDS = 60;
const WARM_UP_ROUNDS = 2;

const { library, urls, connections, ...row } = JSON.parse(process.argv[2]);
const connectOne = async (clock) => TRAFFIC_CONTENDERS[library]({ ...row, client: await connect(urls), clock });
const fleet = await Promise.all(Array.from({ length: connections }, () => connectOne()));
const [first] = fleet;
const nextSecond = callsBySecond();
let lastStartMs = -Infinity;

/** Leaves the records as the last minute's calls would have: a busy key's sliding window has all of its slices. */
async function playHistory() {
  let agoMs;
  const startMs = Date.now();
  const past = await connectOne({ now: () => startMs - agoMs });
  for (agoMs = HISTORY_SECONDS * 1000; agoMs > 0; agoMs -= 1000) await Promise.all(nextSecond().map(past.decide));
}

async function spendAll(key) {
  const call = { key, tier: 'free', cost: 1 };
  await first.reset(call);
  await Promise.all(Array.from({ length: TIERS.free }, () => first.decide(call)));
}

async function prepare() {
  await sleep(Math.max(0, lastStartMs + 1000 - performance.now()));
  await Promise.all([first.reset(CHECKED), ...SPENT_KEYS.map(spendAll)]);
}

async function round() {
  const calls = nextSecond();
  const latenciesMs = [];
  let next = 0;
  let wrong = 0;
  async function serve(member) {
    while (next < calls.length) {
      const call = calls[next++];
      const startMs = performance.now();
      if ((await member.decide(call)) !== call.isAllowed) wrong++;
      latenciesMs.push(performance.now() - startMs);
    }
  }
  lastStartMs = performance.now();
  await Promise.all(fleet.map(serve));
  const elapsedMs = performance.now() - lastStartMs;
  const expected = calls.filter(({ key }) => key === CHECKED.key).reduce((sum, call) => sum + first.unitsOf(call), 0);
  return {
    calls: calls.length,
    perSecond: (calls.length / elapsedMs) * 1000,
    ...percentilesOf(latenciesMs),
    wrong,
    isCountRight: (await first.used(CHECKED)) === expected,
  };
}

await playHistory();
for (let index = 0; index < WARM_UP_ROUNDS; index++) await prepare().then(round);
serveRounds(round, prepare);

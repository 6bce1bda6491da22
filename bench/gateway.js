// examples/llm-gateway: interactive calls beside batch work, tenants beside a flooder, and tokens counted against used.
import { setTimeout as sleep } from 'node:timers/promises';
import { ALLOWANCE } from '../examples/llm-gateway/model.js';
import { BATCH_HEADROOM, guessTokens } from '../examples/llm-gateway/provider.js';
import { startRedis } from '../test/support/redis-server.js';
import { FLOODER, MAX_TOKENS, underLoad } from './gateway-load.js';
import { percentilesOf } from './processes.js';
import { count, percent, table, time } from './tables.js';

const RUN_MS = 4000;
const AMPLE = { ...ALLOWANCE, requests: 400, tokens: 50_000, perMs: 1000, streams: 40 };
const BATCH_CALLS_PER_PROCESS = 40;
const INTERACTIVE_PER_SECOND = 25;
const TENANTS_ALLOWANCE = { ...AMPLE, requests: 22 };

const sumOf = (items, figureOf) => items.reduce((sum, item) => sum + figureOf(item), 0);
const waitsOf = (calls) => percentilesOf(calls.map(({ at, sentAt }) => at - sentAt));

/** Two processes always have batch calls waiting, while the third gets interactive ones. */
function besideBatch(redis, { limits, batchHeadroom }) {
  return underLoad(redis, { allowance: { ...AMPLE, ...limits }, batchHeadroom }, async (urls, callers) => {
    const startAt = performance.now() + 500;
    const endAt = startAt + RUN_MS;
    const batch = Array.from({ length: 2 * BATCH_CALLS_PER_PROCESS }, async (_, index) => {
      while (performance.now() < endAt) await callers.send(urls[index % 2], 2, 'batch');
    });
    await sleep(startAt - performance.now());
    const interactive = await callers.atRate({ perSecond: INTERACTIVE_PER_SECOND, endAt }, urls[2], 1);
    await Promise.all([...batch, ...interactive]);
    // The last corrections are still on their way to Redis.
    await sleep(50);
    return { startAt, endAt };
  });
}

/** Nine tenants call one process at `perSecond` each, and the tenth at `flood` times that. */
function besideFlood(redis, { perSecond, flood }) {
  return underLoad(redis, { allowance: TENANTS_ALLOWANCE, ports: [0] }, async ([url], callers) => {
    const endAt = performance.now() + RUN_MS;
    const tenants = Array.from({ length: 10 }, (_, index) => {
      const tenant = index + 1;
      const pace = { perSecond: tenant === FLOODER ? perSecond * flood : perSecond, endAt, phase: index / 10 };
      return callers.atRate(pace, url, tenant);
    });
    await Promise.all((await Promise.all(tenants)).slice(0, 9).flat());
    return { endAt };
  });
}

const BATCH_CASES = [
  { label: '200 requests a second', limits: { requests: 200 }, batchHeadroom: BATCH_HEADROOM },
  { label: '10,000 tokens a second', limits: { tokens: 10_000 }, batchHeadroom: BATCH_HEADROOM },
  { label: '12 streams', limits: { streams: 12 }, batchHeadroom: BATCH_HEADROOM },
  { label: '12 streams, with no headroom', limits: { streams: 12 }, batchHeadroom: 0 },
];

function batchTable(runs) {
  const rows = runs.map(({ calls, startAt, endAt, refused }, index) => {
    const { p50Ms, p99Ms } = waitsOf(calls.filter(({ priority }) => priority === 'interactive'));
    const batch = calls.filter(({ priority, at }) => priority === 'batch' && at >= startAt && at < endAt);
    return [BATCH_CASES[index].label, count((batch.length * 1000) / RUN_MS), time(p50Ms), time(p99Ms), refused];
  });
  const waits = ['Interactive wait, p50', 'p99 (target: under 100 ms, with headroom)'];
  return table(['Batch work saturates', 'Batch calls a second', ...waits, '429s (target: none)'], rows);
}

const FLOOD_CASES = [1, 3].flatMap((perSecond) => [1, 100].map((flood) => ({ perSecond, flood })));

function floodTable(runs) {
  const rows = runs.map(({ calls, endAt, refused }, index) => {
    const { perSecond, flood } = FLOOD_CASES[index];
    const sent = calls.filter(({ priority }) => priority === 'interactive');
    const servedOf = (tenant) => sent.filter((call) => call.tenant === tenant && call.at < endAt).length;
    const served = Array.from({ length: 9 }, (_, index) => servedOf(index + 1));
    const { p50Ms, p99Ms } = waitsOf(sent.filter(({ tenant }) => tenant !== FLOODER));
    const range = `${Math.min(...served)} to ${Math.max(...served)}`;
    const label = `${perSecond}, and the tenth ${perSecond * flood}`;
    return [label, range, time(p50Ms), time(p99Ms), servedOf(FLOODER), refused];
  });
  return table(
    [
      'Calls a second from each of nine tenants',
      'Each of the nine got (target: as with no flood)',
      'Their wait, p50',
      'p99',
      'The tenth got',
      '429s',
    ],
    rows,
  );
}

function tokensTable(runs) {
  const calls = runs.flatMap((run) => run.calls);
  const used = sumOf(calls, ({ tokens }) => tokens);
  const row = (label, tokens) => [label, count(tokens), percent(tokens / used)];
  const estimated = sumOf(calls, ({ prompt }) => guessTokens(prompt) + MAX_TOKENS);
  const counted = sumOf(runs, ({ countedTokens }) => countedTokens);
  return table(
    [`Tokens of ${count(calls.length)} calls`, 'Count', 'Of those used (target: within 2%, once settled)'],
    [row('Used, by the provider', used), row('Estimated', estimated), row('Counted after settling', counted)],
  );
}

export async function gatewayTables() {
  const redis = await startRedis();
  try {
    const batchRuns = [];
    for (const each of BATCH_CASES) batchRuns.push(await besideBatch(redis, each));
    const floodRuns = [];
    for (const each of FLOOD_CASES) floodRuns.push(await besideFlood(redis, each));
    return [batchTable(batchRuns), floodTable(floodRuns), tokensTable(batchRuns)].join('\n\n');
  } finally {
    await redis.stop();
  }
}

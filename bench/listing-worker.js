// Lists a big limiter in a fresh process, and watches what that does to everything else.
import { createLimiter, fixedWindow, memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import { createClient } from 'redis5';
import { usedBytes } from '../test/support/heap.js';

const BLOCKED_EVERY = 1000;
const FILL_STEP = 1000;

const { url, count } = JSON.parse(process.argv[2]);
const client = url && (await createClient({ url }).connect());
const limiter = createLimiter({
  name: 'listing',
  limits: fixedWindow({ limit: 10, per: '1d', align: 'first-call' }),
  store: client ? redisStore({ client, timeout: '30s' }) : memoryStore({ maxKeys: count }),
  onStoreError: 'throw',
});

for (let start = 0; start < count; start += FILL_STEP) {
  await Promise.all(Array.from({ length: FILL_STEP }, (_, index) => limiter.tryConsume(`user${start + index}`)));
}
for (let index = 0; index < count; index += BLOCKED_EVERY) await limiter.block(`user${index}`, '1d');

/** The longest gap between 1 ms timers, until it is called again. */
function watchLoop() {
  let [lastMs, longestMs] = [performance.now(), 0];
  const note = () => {
    longestMs = Math.max(longestMs, performance.now() - lastMs - 1);
    lastMs = performance.now();
  };
  const timer = setInterval(note, 1);
  return () => {
    note();
    clearInterval(timer);
    return longestMs;
  };
}

/** Redis's slow log keeps only its latest entries, so it is emptied as it fills. */
function watchRedis() {
  let longestUs = 0;
  const note = async () => {
    const [entries] = await client.multi().addCommand(['SLOWLOG', 'GET', '-1']).addCommand(['SLOWLOG', 'RESET']).exec();
    for (const [, , durationUs] of entries) longestUs = Math.max(longestUs, durationUs);
  };
  const timer = setInterval(note, 100);
  return async () => {
    clearInterval(timer);
    await note();
    return longestUs / 1000;
  };
}

async function measure(state, expected) {
  const timesGiven = new Uint8Array(count);
  const before = usedBytes();
  await client?.sendCommand(['SLOWLOG', 'RESET']);
  const [stopLoop, stopRedis, startMs] = [watchLoop(), client && watchRedis(), performance.now()];
  let given = 0;
  let bytes;
  let result;
  for await (const { key } of limiter.list({ state })) {
    if (timesGiven[Number(key.slice('user'.length))]++ > 0) throw new Error('A key was listed twice.');
    if (++given !== count) continue;
    // At the last key all that the listing remembers is still alive. Collecting stalls, so the watch ends first.
    result = { ms: performance.now() - startMs, loopMs: stopLoop() };
    bytes = usedBytes() - before;
  }
  result ??= { ms: performance.now() - startMs, loopMs: stopLoop() };
  if (given !== expected) throw new Error(`${given} keys were listed, of ${expected}.`);
  return { state, ...result, redisMs: await stopRedis?.(), bytesPerKey: bytes && bytes / count };
}

const results = [await measure('all', count), await measure('blocked', count / BLOCKED_EVERY)];
process.send(results, () => process.exit());

// What it costs a process to wait on many keys whose places another store holds.
import { setTimeout as sleep } from 'node:timers/promises';
import { concurrency, createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { usedBytes } from '../test/support/heap.js';
import { longestScriptMs } from './slow-log.js';

const SETTLE_MS = 5000;
const MEASURE_MS = 10_000;

const { url, count } = JSON.parse(process.argv[2]);
const limiterOf = () =>
  createLimiter({
    name: `polling${count}`,
    limits: concurrency({ limit: 1, lease: '1h' }),
    store: redisStore({ client: new Redis(url), timeout: '30s' }),
    onStoreError: 'throw',
  });
const [holder, waiter] = [limiterOf(), limiterOf()];
const keys = Array.from({ length: count }, (_, index) => `key${index}`);
const permits = await Promise.all(keys.map((key) => holder.tryAcquire(key)));
const bytesBefore = usedBytes();
let served = 0;
const waits = keys.map((key) => waiter.acquire(key).then(() => served++));

const scriptMs = await longestScriptMs(new Redis(url), () => sleep(SETTLE_MS));
const [before, startMs] = [process.cpuUsage(), performance.now()];
await sleep(MEASURE_MS);
const { user, system } = process.cpuUsage(before);
const coreShare = (user + system) / 1000 / (performance.now() - startMs);
if (served > 0) throw new Error('A waiter was given a place that was held.');
const bytesEach = (usedBytes() - bytesBefore) / count;

const freedMs = performance.now();
await Promise.all(permits.slice(0, 100).map((permit) => permit.release()));
await Promise.all(waits.slice(0, 100));
process.send({ coreShare, scriptMs, bytesEach, longestWaitMs: performance.now() - freedMs }, () => process.exit());

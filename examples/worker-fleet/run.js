import { runFleet } from './fleet.js';

const redisUrl = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';
const jitterMs = Number(process.env.JITTER_MS ?? 100);

console.log(`Four workers share 300 jobs per 5 s, with ${jitterMs} ms of room for jitter...`);
const { jobs, refused, allowanceUsed, jobsByWorker } = await runFleet({ redisUrl, jitterMs });
console.log(`Jobs done:      ${jobs} (${jobsByWorker.join(' + ')})`);
console.log(`429s:           ${refused}`);
console.log(`Allowance used: ${(allowanceUsed * 100).toFixed(1)}%`);

import { startFleet } from './fleet.js';

const redisUrl = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';
const firstPort = Number(process.env.PORT ?? 3000);

const { urls, model } = await startFleet({ redisUrl, ports: [0, 1, 2].map((at) => firstPort && firstPort + at) });
model.on('refused', () => console.log('The provider answered 429.'));
for (const url of urls) console.log(`Listening on ${url}`);

// One process of the gateway. fleet.js starts it, and passes its settings.
import { redisStore } from 'headgate/redis';
import Redis from 'ioredis';
import { createApp } from './app.js';
import { providerFetch, providerLimiter } from './provider.js';

const { redisUrl, modelUrl, port, instances, allowance, batchHeadroom } = JSON.parse(process.argv[2]);

const client = new Redis(redisUrl, { maxRetriesPerRequest: 3 });
await client.ping();
const store = redisStore({ client, instances, timeout: '1s' });
const fetchModel = providerFetch(providerLimiter(store, allowance), { batchHeadroom });

const server = createApp({ store, modelUrl, fetchModel }).listen(port, '127.0.0.1', (error) => {
  if (error) throw error;
  process.send(`http://127.0.0.1:${server.address().port}`);
});
process.once('disconnect', () => process.exit());

import { randomUUID } from 'node:crypto';
import { memoryStore } from 'headgate';
import { redisStore } from 'headgate/redis';
import { createClient } from 'redis';
import { createApp } from './app.js';
import { openDatabase } from './database.js';

const { PORT = 3000, REDIS_URL, REDIS_PREFIX, SUPPORT_TOKEN } = process.env;

const client = REDIS_URL && (await createClient({ url: REDIS_URL }).on('error', console.error).connect());
// A slow reply refuses a paying customer, so Redis gets longer than the default.
const store = client ? redisStore({ client, prefix: REDIS_PREFIX, timeout: '3s' }) : memoryStore();

const supportToken = SUPPORT_TOKEN || randomUUID();
if (!SUPPORT_TOKEN) console.log(`The support token is ${supportToken}`);

/** Stands in for an email. */
function sendNotice({ customerId, used, quota, periodEnd }) {
  console.log(`Notice to ${customerId}: ${used} of ${quota} used. The quota returns at ${periodEnd.toISOString()}.`);
}

const app = createApp({ database: openDatabase(), store, supportToken, sendNotice });
const server = app.listen(Number(PORT), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});

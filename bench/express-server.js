// A hello-world behind one library's middleware. Each sends the three RateLimit headers of draft 6.
import express from 'express';
import { rateLimit as expressRateLimit } from 'express-rate-limit';
import { fixedWindow } from 'headgate';
import { rateLimit } from 'headgate/express';
import { redisStore } from 'headgate/redis';
import { RedisStore } from 'rate-limit-redis';
import { connect } from './clients.js';

const { library, urls, prefix } = JSON.parse(process.argv[2]);
const client = urls && (await connect(urls));
const limit = 1e9;
const periodMs = 400 * 86_400_000;
const app = express();

if (library === 'headgate') {
  const store = client && redisStore({ client, prefix, timeout: '5s' });
  app.use(rateLimit({ name: 'b', limits: fixedWindow({ limit, per: periodMs }), store, onStoreError: 'deny' }));
} else if (library === 'express-rate-limit') {
  const store = client && new RedisStore({ sendCommand: (...words) => client.sendCommand(words) });
  const headers = { standardHeaders: 'draft-6', legacyHeaders: false };
  // Its memory store's timer cannot span 400 days.
  app.use(expressRateLimit({ limit, windowMs: 3_600_000, ...headers, validate: false, ...(store && { store }) }));
}
app.get('/', (_request, response) => response.send('hello'));
const server = app.listen(0, '127.0.0.1', () => process.send(server.address().port));
process.on('disconnect', () => process.exit());

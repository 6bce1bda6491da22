import express from 'express';
import { memoryStore, tokenBucket } from 'headgate';
import { rateLimit } from 'headgate/express';
import { redisStore } from 'headgate/redis';

const { PORT = '3000', REDIS_URL } = process.env;

async function connectStore(url) {
  const { createClient } = await import('redis');
  const client = createClient({ url });
  // The client reconnects by itself, and meanwhile each limiter warns once and counts in this process.
  client.on('error', () => {});
  // Not awaited: the server must start even while Redis is down.
  client.connect().catch(() => {});
  return redisStore({ client });
}

const store = REDIS_URL ? await connectStore(REDIS_URL) : memoryStore();

const limitLogins = rateLimit({
  name: 'login',
  store,
  limits: tokenBucket({ capacity: 5, refill: 5, per: '1m' }),
});

const limitReports = rateLimit({
  name: 'reports',
  store,
  limits: tokenBucket({ capacity: 100, refill: 20, per: '1s' }),
  // With no key, the client's address counts. A real app checks the key first, or each made-up one gets a bucket.
  key: (req) => req.get('x-api-key'),
});

const limitExports = rateLimit({
  name: 'export',
  store,
  limits: tokenBucket({ capacity: 30, refill: 1, per: '1s' }),
  cost: 10,
});

const app = express();
app.post('/login', limitLogins, (_req, res) => res.json({ ok: true }));
app.get('/reports', limitReports, (_req, res) => res.json({ reports: [] }));
app.post('/reports/export', limitExports, (_req, res) => res.json({ ok: true }));

const server = app.listen(Number(PORT), '127.0.0.1', (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});

import express from 'express';
import { createLimiter } from 'headgate';
import { rateLimit } from 'headgate/express';
import { customerWithKey } from './database.js';
import { watchQuotas } from './notices.js';
import { limitsOf, usageOf } from './plans.js';
import { supportRoutes } from './support.js';

const requireCustomer = (req, res, next) =>
  req.customer ? next() : res.status(401).json({ error: 'unknown_api_key' });

export function createApp({ database, store, supportToken, sendNotice }) {
  const perAddress = createLimiter({ name: 'address', limits: '120/min', store });
  const perCustomer = createLimiter({
    name: 'customer',
    // Each call brings its customer's own limits. These name them, and refuse a call that forgets to.
    limits: { burst: '0/min', month: '0/calendar month' },
    store,
    // What is allowed during an outage would never be counted against the quota.
    onStoreError: 'deny',
  });
  watchQuotas(perCustomer, store, sendNotice);

  const free = rateLimit({ limiter: perAddress });
  const costing = (units) =>
    rateLimit({
      // One decision: a request that any limit refuses spends nothing from the others.
      rules: [
        {
          limiter: perCustomer,
          skip: (req) => !req.customer,
          key: (req) => req.customer.id,
          limits: (req) => limitsOf(req.customer),
          cost: { month: units },
        },
        { limiter: perAddress },
      ],
    });

  const app = express();
  app.use('/support', free, supportRoutes(database, perCustomer, supportToken));

  app.use((req, _res, next) => {
    req.customer = customerWithKey(database, req.get('x-api-key') ?? '');
    next();
  });
  // The 401 comes after the limiter, so that guesses at API keys count against the address.
  app.get('/search', costing(1), requireCustomer, (_req, res) => res.json({ results: [] }));
  app.post('/reports', costing(25), requireCustomer, (_req, res) => res.json({ rows: [] }));
  app.get('/usage', free, requireCustomer, async (req, res) => res.json(await usageOf(perCustomer, req.customer)));

  app.use((error, _req, res, next) =>
    error.code === 'STORE_ERROR' ? res.status(503).json({ error: 'store_unavailable' }) : next(error),
  );
  return app;
}

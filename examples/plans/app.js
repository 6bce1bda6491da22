import express from 'express';
import { rateLimit } from 'headgate/express';
import { findAccount } from './database.js';

export function createApp(database, store) {
  const app = express();

  app.use((req, _res, next) => {
    req.account = findAccount(database, req.get('x-api-key') ?? '');
    next();
  });

  const skip = (req) => !req.account;
  app.use(
    rateLimit({
      // One decision: a request that any rule refuses spends nothing from the others.
      rules: [
        { name: 'user', store, skip, key: (req) => req.account.userId, limits: (req) => req.account.userLimits },
        { name: 'address', store, limits: '30/min' },
        { name: 'team', store, skip, key: (req) => req.account.teamId, limits: (req) => req.account.teamLimits },
      ],
    }),
  );

  // After the limiter, so that guesses at API keys count against the address.
  app.use((req, res, next) => (req.account ? next() : res.status(401).json({ error: 'unknown_api_key' })));

  app.get('/usage', (req, res) => {
    res.json(req.rateLimit.limits.map(({ limiter, name, limit, remaining }) => ({ limiter, name, limit, remaining })));
  });
  return app;
}

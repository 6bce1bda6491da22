import { createHash, timingSafeEqual } from 'node:crypto';
import express from 'express';
import { customerWithId } from './database.js';
import { limitsOf, usageOf } from './plans.js';

const STATES = ['all', 'blocked', 'limited', 'custom'];
const MAX_QUOTA = 1_000_000;

const digestOf = (text) => createHash('sha256').update(text).digest();

/** Stands in for your staff's login. */
function requireToken(token) {
  if (!token) throw new Error('The support routes need a supportToken.');
  const expected = digestOf(`Bearer ${token}`);
  return (req, res, next) => {
    if (timingSafeEqual(digestOf(req.get('authorization') ?? ''), expected)) return next();
    res.status(401).set('WWW-Authenticate', 'Bearer').json({ error: 'support_token_required' });
  };
}

export function supportRoutes(database, limiter, token) {
  const routes = express.Router().use(requireToken(token), express.json());

  routes.param('id', (req, res, next, id) => {
    req.customer = customerWithId(database, id);
    return req.customer ? next() : res.status(404).json({ error: 'unknown_customer' });
  });
  const showUsage = async (req, res) => res.json(await usageOf(limiter, req.customer));

  routes.get('/customers', async (req, res) => {
    const { state = 'all' } = req.query;
    if (!STATES.includes(state)) return res.status(400).json({ error: 'unknown_state', states: STATES });
    const found = [];
    // list would hold everyone to one plan's limits, so who is limited is decided here, by each customer's own.
    for await (const { key } of limiter.list({ state: state === 'limited' ? 'all' : state })) {
      const customer = customerWithId(database, key);
      const usage = customer && (await usageOf(limiter, customer));
      if (usage && (state !== 'limited' || usage.isLimited)) found.push(usage);
    }
    res.json(found);
  });

  routes.get('/customers/:id', showUsage);

  routes.post('/customers/:id/block', async (req, res) => {
    await limiter.block(req.customer.id, Infinity);
    await showUsage(req, res);
  });

  routes.post('/customers/:id/unblock', async (req, res) => {
    // Not reset, which would also hand out a new month's quota.
    await limiter.unblock(req.customer.id);
    await showUsage(req, res);
  });

  routes.post('/customers/:id/raise', async (req, res) => {
    const { customer } = req;
    const quota = req.body?.quota;
    if (!Number.isInteger(quota) || quota <= customer.quota || quota > MAX_QUOTA) {
      return res.status(400).json({ error: 'quota_out_of_range', min: customer.quota + 1, max: MAX_QUOTA });
    }
    // A merge replaces the whole limit of that name, so it repeats the billing day and zone. The burst limit stays.
    const { month } = limitsOf({ ...customer, quota });
    await limiter.setLimits(customer.id, { month }, { merge: true, ttl: '7d' });
    await showUsage(req, res);
  });

  return routes;
}

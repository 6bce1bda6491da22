import express from 'express';
import { addressKey, calendarWindow, createLimiter, type Permit } from 'headgate';
import { type RateLimitOptions, rateLimit } from 'headgate/express';

const tiers = { free: '10/min', pro: '100/min' };
const limiter = createLimiter({ tiers });
const app = express();

app.use(rateLimit({ limits: '5/min', key: (req) => req.headers['x-api-key'], skip: (req) => req.path === '/up' }));
app.use(rateLimit({ limits: async (req) => req.get('x-plan'), key: (req) => [req.path, addressKey('::1')] }));
app.use(rateLimit({ limiter, tier: (req) => (req.secure ? 'pro' : 'free') }));
app.use(rateLimit({ tiers, tier: async (req) => (req.secure ? 'pro' : undefined) }));
app.use(rateLimit({ limits: { calls: '5/min', tokens: '99/min' }, cost: (req) => ({ tokens: req.body.length }) }));
app.use(rateLimit({ limiter, count: (status, req, res) => status === 401 && req.secure && res.locals.wrong }));
app.use(rateLimit({ limiter, onLimited: (decision, _req, res) => res.status(429).json(decision.retryAfterMs) }));
app.use(
  rateLimit({
    headers: ['draft-8', 'legacy'],
    rules: [
      { limiter, tier: (req) => (req.secure ? 'pro' : 'free'), key: (req) => req.get('x-user') },
      { tiers: { team: '5/s' }, tier: 'team' },
      { limits: '5/min', cost: (req) => req.path.length },
    ],
  }),
);
app.use(rateLimit({ limits: '5/min', blockFor: ['1m', 600_000], forgetAfter: '7d' }));
app.use(rateLimit({ rules: [{ limits: '5/min', blockFor: ['1m', '1h'], forgetAfter: '7d' }] }));
app.use(rateLimit({ tiers: { free: '9/calendar month' }, tier: 'free', cost: { month: 2 } }));
app.use(
  rateLimit({
    limits: (req) => ({ quota: calendarWindow({ limit: 9, per: 'month', anchor: new Date(req.body.since) }) }),
    cost: { quota: 2 },
  }),
);
const prepared: RateLimitOptions = { limiter, rules: undefined };
void rateLimit(prepared).limiter.reset('user');

app.get('/:id', rateLimit({ limits: '5/min' }), (req) => {
  req.params.id satisfies string;
  req.rateLimit satisfies Permit | undefined;
  // @ts-expect-error A permit has no such field.
  req.rateLimit?.current;
});

// @ts-expect-error Misspelt option.
rateLimit({ limits: '5/min', header: false });
// @ts-expect-error Misspelt option in a rule.
rateLimit({ rules: [{ limits: '5/min', kye: () => 'a' }] });
// @ts-expect-error Misspelt tier.
rateLimit({ tiers, tier: 'por' });
// @ts-expect-error Misspelt tier of a limiter.
rateLimit({ limiter, tier: (req) => (req.secure ? 'por' : 'free') });
// @ts-expect-error Misspelt tier in a rule.
rateLimit({ rules: [{ limits: '5/min' }, { limiter, key: (req) => req.ip, tier: 'por' }] });
// @ts-expect-error Another rule's tier.
rateLimit({ rules: [{ limiter }, { tiers: { team: '5/s' }, tier: 'pro' }] });
// @ts-expect-error There are no tiers.
rateLimit({ limits: '5/min', tier: 'pro' });
// @ts-expect-error Misspelt limit name.
rateLimit({ limits: { tokens: '99/min' }, cost: { tokns: 5 } });
// @ts-expect-error No such style.
rateLimit({ limits: '5/min', headers: 'draft-5' });
// @ts-expect-error An object is no key.
rateLimit({ limits: '5/min', key: (req) => req.query });

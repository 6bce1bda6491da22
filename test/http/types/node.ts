import { createServer } from 'node:http';
import type { Permit } from 'headgate';
import { rateLimit } from 'headgate/node';

const limit = rateLimit({ limits: '5/min', key: (req) => req.headers.authorization, trustProxy: ['10.0.0.0/8'] });
createServer((req, res) =>
  limit(req, res, () => {
    req.rateLimit satisfies Permit | undefined;
  }),
);

// @ts-expect-error Trusting anyone is not on offer.
rateLimit({ limits: '5/min', trustProxy: true });
// @ts-expect-error This is not Express's request.
rateLimit({ limits: '5/min', key: (req) => req.ip });
// @ts-expect-error Misspelt tier.
rateLimit({ tiers: { pro: '5/min' }, tier: 'por' });

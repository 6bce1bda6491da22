import type { Permit } from 'headgate';
import { rateLimit } from 'headgate/hono';
import { Hono } from 'hono';

new Hono<{ Variables: { user: string } }>()
  .use(rateLimit({ limits: '5/min', key: (c) => c.get('user'), address: (c) => c.req.header('cf-connecting-ip') }))
  .get('/:id', rateLimit({ limits: '5/min', onLimited: (_decision, c) => c.text('Slow down', 429) }), (c) => {
    c.req.param('id') satisfies string;
    c.get('rateLimit') satisfies Permit | undefined;
    // @ts-expect-error A permit has no such field.
    c.get('rateLimit')?.current;
    return c.text(c.get('user'));
  });

// @ts-expect-error It must give the response.
rateLimit({ limits: '5/min', onLimited: () => 'Slow down' });
// @ts-expect-error Misspelt option.
rateLimit({ limts: '5/min' });
// @ts-expect-error Misspelt tier.
rateLimit({ tiers: { pro: '5/min' }, tier: 'por' });

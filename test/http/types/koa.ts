import type { Permit } from 'headgate';
import { rateLimit } from 'headgate/koa';
import Koa from 'koa';

new Koa().use(rateLimit({ limits: '5/min', key: (ctx) => ctx.get('x-api-key') })).use((ctx) => {
  ctx.state.rateLimit satisfies Permit | undefined;
  // @ts-expect-error A permit has no such field.
  ctx.state.rateLimit?.current;
});
new Koa<{ user: string }>().use(rateLimit({ limits: '5/min', key: (ctx) => ctx.state.user }));

// @ts-expect-error Misspelt option.
rateLimit({ limts: '5/min' });
// @ts-expect-error Misspelt tier.
rateLimit({ tiers: { pro: '5/min' }, tier: () => 'por' });

import type { Permit } from 'headgate';
import { createLimiter } from 'headgate';
import { rateLimitHeaders, rateLimitOf, withRateLimit } from 'headgate/web';

const address = (request: Request) => request.headers.get('cf-connecting-ip');
const request = new Request('http://127.0.0.1/');

const plain = withRateLimit(() => new Response(), { limits: '5/min', address, key: (request) => request.url });
(await plain(request)) satisfies Response;
rateLimitOf(request) satisfies Permit | undefined;

const worker = withRateLimit(async (_request, env: { user: string }) => new Response(env.user), {
  limits: '5/min',
  key: (_request, env) => env.user,
});
await worker(request, { user: 'a' });
// @ts-expect-error The handler's other arguments are kept.
await worker(request);

// The handler need not take what only the options use.
const served = withRateLimit((request) => new Response(request.url), {
  limits: '5/min',
  address: (_request: Request, info: { remoteAddr: { hostname: string } }) => info.remoteAddr.hostname,
});
await served(request, { remoteAddr: { hostname: '::1' } });

withRateLimit((request: Request & { user: string }) => new Response(request.user), {
  limits: '5/min',
  key: (request) => request.user,
});

// @ts-expect-error Misspelt option.
withRateLimit(() => new Response(), { limts: '5/min' });
// @ts-expect-error Misspelt tier.
withRateLimit(() => new Response(), { tiers: { pro: '5/min' }, tier: 'por' });

const decision = await createLimiter({ limits: '5/min' }).tryConsume('k');
new Response(null, { headers: rateLimitHeaders(decision) });
rateLimitHeaders(decision, ['draft-8', 'legacy']) satisfies Record<string, string>;
// @ts-expect-error No such style.
rateLimitHeaders(decision, 'draft-9');

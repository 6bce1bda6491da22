import Fastify from 'fastify';
import { createLimiter, type Permit } from 'headgate';
import { type RateLimitOptions, rateLimit } from 'headgate/fastify';

const app = Fastify();
await app.register(rateLimit);
await app.register(rateLimit, { limiter: createLimiter({ tiers: { pro: '5/min' } }), tier: 'pro' });
await app.register(rateLimit, { rules: [{ limiter: createLimiter({ tiers: { pro: '5/min' } }), tier: 'pro' }] });
await app.register(rateLimit, { limits: '5/min', key: (request) => request.hostname });
await app.register(rateLimit, { rules: [{ limits: '5/min', key: (request) => request.hostname }] });
await app.register(rateLimit, { onLimited: (decision, _request, reply) => reply.send(decision.reason) });

app.get('/up', { config: { rateLimit: false } }, () => 'up');
app.get('/', { config: { rateLimit: { limits: '5/min', key: (request) => request.ip } } }, (request) => {
  request.rateLimit satisfies Permit | undefined;
});

await app.register(rateLimit, { limits: '5/min', hook: 'preHandler', holdAfterDisconnect: '30s' });
app.get('/', { config: { rateLimit: { limits: '5/min', hook: 'preValidation' } } }, () => 'ok');
await app.register(rateLimit, { limits: '9/calendar month', blockFor: ['1m', '1h'], forgetAfter: '7d' });
app.get('/', { config: { rateLimit: { blockFor: ['1m'], forgetAfter: '7d' } satisfies RateLimitOptions } }, () => 'ok');

// @ts-expect-error That hook comes after the handler.
await app.register(rateLimit, { limits: '5/min', hook: 'onSend' });
// @ts-expect-error Misspelt option.
await app.register(rateLimit, { limts: '5/min' });
// @ts-expect-error No such style, on a route.
app.get('/', { config: { rateLimit: { headers: 'draft-5' } } }, () => 'ok');
// @ts-expect-error Misspelt option on a route. Fastify lets any key into `config`, so it takes `satisfies`.
app.get('/', { config: { rateLimit: { limts: '5/min' } satisfies RateLimitOptions } }, () => 'ok');

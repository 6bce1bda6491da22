// The program that every runtime serves. Its limiters are made at module scope, as users make them.
import { Redis } from '@upstash/redis/cloudflare';
import { concurrency, createLimiter, gcra, memoryStore, slidingLog } from 'headgate';
import { rateLimit } from 'headgate/hono';
import { throttledFetch } from 'headgate/outbound';
import { redisStore } from 'headgate/redis';
import { customStore } from 'headgate/store';
import { withRateLimit } from 'headgate/web';
import { Hono } from 'hono';

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const param = (request, name) => new URL(request.url).searchParams.get(name);
const keyOf = (request) => param(request, 'key');

function routesOn(store, upstreamUrl) {
  const limiter = (name, limits) => createLimiter({ name, limits, store });
  const app = new Hono();
  const serveWeb = (path, handler, options) => {
    const limited = withRateLimit(handler, options);
    app.get(path, (c) => limited(c.req.raw, c.env.bindings, c.env.context));
  };
  const respond = (request) => new Response('done', { status: Number(param(request, 'status') ?? 200) });
  const honoLimit = (options) => rateLimit({ key: (c) => c.req.query('key'), ...options });

  const direct = limiter('direct', '5/hour');
  app.get('/direct', async (c) => c.json(await direct.tryConsume(c.req.query('key'))));
  serveWeb('/web', respond, { limiter: limiter('web', '5/hour'), key: keyOf });
  app.get('/hono', honoLimit({ limiter: limiter('hono', '5/hour') }), (c) => respond(c.req.raw));
  serveWeb('/address', respond, { limiter: limiter('address', '1/hour'), address: keyOf, trustProxy: false });
  serveWeb('/failures', respond, { limiter: limiter('failures', '1/hour'), key: keyOf, count: 'failures' });

  const echo = async (request) => new Response(await request.text());
  const lengthOf = async (request) => (await request.text()).length;
  const webBody = withRateLimit(echo, { limiter: limiter('web-body', '9/hour'), key: lengthOf, cost: lengthOf });
  app.post('/web/body', (c) => webBody(c.req.raw));
  const streamedLength = (c) => lengthOf(new Response(c.req.raw.body));
  const honoBody = honoLimit({ limiter: limiter('hono-body', '9/hour'), cost: streamedLength });
  app.post('/hono/body', honoBody, (c) => echo(c.req.raw));

  const paced = limiter('paced', [gcra({ limit: 1, per: 100 }), slidingLog({ limit: 100, per: '1 hour' })]);
  app.get('/paced', async (c) => c.json(await paced.acquire(c.req.query('key'))));
  app.get('/paced/history', async (c) => c.json(await paced.history(c.req.query('key'))));

  const pair = limiter('pair', concurrency({ limit: 2 }));
  let running = 0;
  app.get('/pair', (c) =>
    pair.run(c.req.query('key'), async () => {
      const together = ++running;
      await sleep(30);
      running--;
      return c.json(together);
    }),
  );

  // Work that lasts until the test opens its gate. Polled, since workerd ties a promise to one request.
  const openGates = new Set();
  const untilOpen = async (key) => {
    while (!openGates.has(key)) await sleep(10);
  };
  app.get('/open', (c) => c.json(openGates.add(c.req.query('key')).size));

  const stream = (request) =>
    new Response(
      new ReadableStream({
        async pull(controller) {
          await sleep(10);
          controller.enqueue(new TextEncoder().encode('.'));
          if (openGates.has(keyOf(request))) controller.close();
        },
      }),
    );
  serveWeb('/web/stream', stream, {
    limiter: limiter('web-stream', concurrency({ limit: 1, lease: '1h' })),
    key: keyOf,
  });
  const honoStream = limiter('hono-stream', concurrency({ limit: 1, lease: '1h' }));
  app.get('/hono/stream', honoLimit({ limiter: honoStream }), (c) => stream(c.req.raw));

  const leased = limiter('leased', concurrency({ limit: 1, lease: '1500ms' }));
  app.get('/leased/hold', (c) =>
    leased.run(c.req.query('key'), () => untilOpen(c.req.query('key')).then(() => c.text('done'))),
  );
  app.get('/leased/touch', (c) => leased.run(c.req.query('key'), () => c.text('done')));
  app.get('/leased/peek', async (c) => c.json(await leased.peek(c.req.query('key'))));

  // Ends while its call still waits, as a request does whose client has left.
  app.get('/paced/abandon', (c) => {
    paced.acquire(c.req.query('key'), { cost: 1 }).catch(() => {});
    return c.text('gone');
  });

  const limitedFetch = throttledFetch(limiter('outbound', gcra({ limit: 1, per: 20 })), {
    fetch: async (input, init) => new Response(await new Request(input, init).text()),
  });
  app.get('/outbound', (c) => limitedFetch('http://localhost/', { method: 'POST', body: c.req.query('key') }));

  // The bridge, which is all that workerd may reach, refuses a request with no token.
  const oneAtATime = throttledFetch(limiter('outbound-held', concurrency({ limit: 1, lease: '1h' })));
  app.get('/outbound/held', async (c) => {
    const ending = c.req.query('ending');
    const init = ending === 'no-body' ? { method: 'HEAD' } : { method: 'POST', body: '[]' };
    const response = await oneAtATime(new Request(upstreamUrl, init));
    if (ending === 'cancel') await response.body.cancel();
    return c.json({ status: response.status, text: ending === 'cancel' ? '' : await response.text() });
  });

  const settledLimiter = limiter('outbound-settled', { bytes: '1000/hour', places: concurrency({ limit: 1 }) });
  const settling = throttledFetch(settledLimiter, {
    key: keyOf,
    cost: { bytes: 500 },
    settle: async (response, request) => ({ bytes: (await lengthOf(response)) + (await lengthOf(request)) }),
    fetch: (_, init) => fetch(upstreamUrl, init),
  });
  app.get('/outbound/settled', async (c) => {
    const ending = c.req.query('key');
    const init = ending === 'no-body' ? { method: 'HEAD' } : { method: 'POST', body: '[]' };
    const response = await settling(c.req.url, init);
    if (ending === 'cancel') await response.body.cancel();
    return c.json({ status: response.status, text: ending === 'cancel' ? '' : await response.text() });
  });
  app.get('/outbound/settled/peek', async (c) => c.json(await settledLimiter.peek(c.req.query('key'))));
  return app;
}

/** Waits as it would for a network, on a timer, which on workerd ends with the request that set it. */
function slowDriver(rows = new Map()) {
  return {
    async update(ids, change) {
      await sleep(1);
      const values = ids.map((id) => rows.get(id));
      for (const [index, write] of change(values, Date.now()).entries())
        if (write !== 'keep') rows.set(ids[index], write.bytes);
      await sleep(1);
    },
  };
}

/** `upstash` is the `{ url, token }` of the bridge. Returns a handler with a Worker's arguments. */
export function createHandler(upstash, basePath = '/') {
  const client = new Redis({ ...upstash, enableTelemetry: false });
  const outage = createLimiter({ name: 'outage', limits: '5/hour', store: redisStore({ client }) });
  outage.on('degraded', () => {});

  const app = new Hono()
    .basePath(basePath)
    .route('/memory', routesOn(memoryStore(), upstash.url))
    // A slow machine must not look like an outage.
    .route(
      '/redis',
      routesOn(redisStore({ client, timeout: '20s', keySecret: 'a secret only for this test' }), upstash.url),
    )
    .route('/custom', routesOn(customStore(slowDriver(), { timeout: '20s' }), upstash.url))
    .get('/outage', async (c) => c.json(await outage.tryConsume(c.req.query('key'))));
  return (request, bindings, context) => app.fetch(request, { bindings, context }, context);
}

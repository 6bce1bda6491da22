import { concurrency, createLimiter, manualClock, memoryStore, tokenBucket } from 'headgate';
import { expect, test } from 'vitest';
import { createApp } from '../../examples/llm-gateway/app.js';
import { eventsOf } from '../../examples/llm-gateway/events.js';
import { ALLOWANCE, createModel } from '../../examples/llm-gateway/model.js';
import { providerFetch, providerLimiter } from '../../examples/llm-gateway/provider.js';
import { until } from '../support/until.js';
import { inTurn, onEachStore, serve, times } from './recipe.js';

const TOKENS_PER_MINUTE = 20_000;
const PROMPT = 'one two six nine';

const chat = (url, body, { apiKey = 'key-1', signal } = {}) =>
  fetch(`${url}/chat`, {
    method: 'POST',
    headers: { 'x-api-key': apiKey, 'content-type': 'application/json' },
    body: JSON.stringify({ prompt: PROMPT, ...body }),
    signal,
  });

/** The tokens that the model says a response used; 0 for a refusal. */
async function tokensOf(response) {
  let tokens = 0;
  for await (const { usage } of eventsOf(response)) tokens = usage?.total_tokens;
  return tokens;
}

onEachStore((freshStore) => {
  async function start(modelOptions, allowance = ALLOWANCE) {
    const { store, clock } = freshStore();
    const model = createModel({ allowance, now: clock.now, think() {}, ...modelOptions?.(clock) });
    const provider = providerLimiter(store, allowance);
    const app = createApp({ store, modelUrl: `http://${await serve(model)}`, fetchModel: providerFetch(provider) });
    const url = `http://${await serve(app)}`;
    const limits = {
      requests: '60/min',
      tokens: tokenBucket({ capacity: 5000, refill: TOKENS_PER_MINUTE, per: '1m' }),
      streams: concurrency({ limit: 4 }),
    };
    const view = createLimiter({ name: 'chat', store, limits });
    const usedOf = (limiter, key) => async () =>
      Object.fromEntries((await limiter.peek(key)).limits.map(({ name, used }) => [name, used]));
    return { url, clock, model, provider, used: usedOf(view, 'tenant-1'), usedAtProvider: usedOf(provider, 'chat') };
  }

  test.each([
    ['high', { max_tokens: 3000 }],
    ['low', {}],
  ])('with estimates that run %s, ten minutes use the budget to within a twentieth', async (_, body) => {
    let replies = 0;
    const { url, clock } = await start((clock) => ({
      replyTokens: () => 700 + ((replies++ * 137) % 600),
      think: () => clock.advance(50),
    }));
    const end = clock.now() + 600_000;
    let tokens = 0;
    let refusals = 0;
    async function client() {
      for (;;) {
        const used = await tokensOf(await chat(url, body));
        if (used === 0 && ++refusals) return;
        tokens += used;
      }
    }
    while (clock.now() < end) {
      await Promise.all([client(), client()]);
      clock.advance(5000);
    }
    expect(refusals).toBeGreaterThan(100);
    expect(Math.abs(tokens / (10 * TOKENS_PER_MINUTE) - 1)).toBeLessThan(0.05);
  });

  test('the 61st request of a minute is refused, for that key alone', async () => {
    const { url } = await start(() => ({ replyTokens: () => 1 }), { ...ALLOWANCE, requests: 6000 });
    expect(await inTurn(61, async () => tokensOf(await chat(url)))).toEqual([...times(60, 5), 0]);
    expect((await chat(url, {}, { apiKey: 'key-2' })).status).toBe(200);
  });

  test('a fifth stream is refused; a client that leaves frees its place and pays for what it got', async () => {
    const { url, used } = await start(() => ({ think: () => new Promise(() => {}) }));
    const leave = new AbortController();
    const streams = await inTurn(4, () => chat(url, { max_tokens: 1000 }, { signal: leave.signal }));
    expect(await used()).toEqual({ requests: 4, tokens: 4 * 1004, streams: 4 });
    expect((await chat(url)).status).toBe(429);
    expect(streams.map(({ status }) => status)).toEqual(times(4, 200));

    leave.abort();
    await expect.poll(used).toEqual({ requests: 4, tokens: 4 * 104, streams: 0 });
  });

  test('a model that is down costs no tokens, and a bad request costs nothing', async () => {
    const { url, model, used } = await start();
    model.close();
    expect((await chat(url)).status).toBe(502);
    expect((await chat(url, { max_tokens: -5 })).status).toBe(400);
    expect((await chat(url, {}, { apiKey: 'guess' })).status).toBe(401);
    expect(await used()).toEqual({ requests: 1, tokens: 0, streams: 0 });
  });

  test("the provider's limiter counts what was used, and keeps the estimate of a stream that was cut short", async () => {
    let think = () => {};
    const { url, usedAtProvider } = await start(() => ({ think: () => think() }));
    expect(await tokensOf(await chat(url))).toBe(604);
    await expect.poll(usedAtProvider).toMatchObject({ requests: 1, tokens: 604, tokensPerDay: 604, streams: 0 });

    think = () => new Promise(() => {});
    await (await chat(url, { max_tokens: 1000 })).body.cancel();
    await expect.poll(usedAtProvider).toMatchObject({ requests: 2, tokens: 604 + 1004, streams: 0 });
  });

  test('a call that the provider has no room for within a minute gets a 503, and costs no tokens', async () => {
    const { url, provider, used } = await start();
    await provider.block('chat', '1h');
    expect((await chat(url)).status).toBe(503);
    expect(await used()).toEqual({ requests: 1, tokens: 0, streams: 0 });
  });
});

test('waiting calls go interactive first, and then a tenant at a time', async () => {
  const limiter = providerLimiter(memoryStore({ clock: manualClock() }), { ...ALLOWANCE, streams: 1 });
  const prompts = [];
  const model = createModel({ think() {} }).on('accepted', ({ prompt }) => prompts.push(prompt));
  const modelUrl = `http://${await serve(model)}`;
  let waiting = 0;
  const counting = { ...limiter, acquire: (...call) => ++waiting && limiter.acquire(...call) };
  const fetchModel = providerFetch(counting);

  const held = await limiter.acquire('chat');
  const calls = [];
  for (const prompt of ['a1', 'a2', 'a3', 'b1', 'b2', 'urgent']) {
    const headers = { 'x-tenant': prompt[0], 'x-priority': prompt === 'urgent' ? 'interactive' : 'batch' };
    calls.push(fetchModel(modelUrl, { method: 'POST', headers, body: JSON.stringify({ prompt }) }).then(tokensOf));
    await until('it waits', () => waiting === calls.length);
  }
  await held.release();
  await Promise.all(calls);
  expect(prompts).toEqual(['urgent', 'a1', 'b1', 'a2', 'b2', 'a3']);
});

test.each([
  ['requests', 2],
  ['tokens', 1300],
  ['streams', 2],
])('the fake provider enforces its limit of %s', async (name, limit) => {
  const model = createModel({ allowance: { ...ALLOWANCE, [name]: limit }, think: () => new Promise(() => {}) });
  const url = `http://${await serve(model)}`;
  const responses = await inTurn(3, () => chat(url));
  expect(responses.map(({ status }) => status)).toEqual([200, 200, 429]);
});

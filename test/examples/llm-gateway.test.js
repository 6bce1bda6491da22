import { concurrency, createLimiter, tokenBucket } from 'headgate';
import { expect, onTestFinished, test } from 'vitest';
import { createApp } from '../../examples/llm-gateway/app.js';
import { createModel } from '../../examples/llm-gateway/model.js';
import { startServer } from '../../scripts/start-server.js';
import { inTurn, onEachStore, serve, times } from './recipe.js';

const TOKENS_PER_MINUTE = 20_000;
const PROMPT = 'one two six ten';

const chat = (url, body, { apiKey = 'key-1', signal } = {}) =>
  fetch(`${url}/chat`, {
    method: 'POST',
    headers: { 'x-api-key': apiKey, 'content-type': 'application/json' },
    body: JSON.stringify({ prompt: PROMPT, ...body }),
    signal,
  });

/** The tokens that the model says a response used; 0 for a refusal. */
async function tokensOf(response) {
  const lastLine = (await response.text()).trim().split('\n').at(-1);
  return response.status === 429 ? 0 : JSON.parse(lastLine).usage.total_tokens;
}

onEachStore((freshStore) => {
  async function start(modelOptions) {
    const { store, clock } = freshStore();
    const model = createModel({ think() {}, ...modelOptions?.(clock) });
    const url = `http://${await serve(createApp({ store, modelUrl: `http://${await serve(model)}` }))}`;
    const limits = {
      requests: '60/min',
      tokens: tokenBucket({ capacity: 5000, refill: TOKENS_PER_MINUTE, per: '1m' }),
      streams: concurrency({ limit: 4 }),
    };
    const view = createLimiter({ name: 'chat', store, limits });
    const used = async () =>
      Object.fromEntries((await view.peek('key-1')).limits.map(({ name, used }) => [name, used]));
    return { url, clock, model, used };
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
    const { url } = await start(() => ({ replyTokens: () => 1 }));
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
});

test('the server runs as a program', async () => {
  const server = await startServer('examples/llm-gateway/server.js');
  onTestFinished(server.stop);
  expect(await tokensOf(await chat(server.url, { max_tokens: 10 }))).toBe(14);
});

import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { eventText } from './events.js';

const TOKENS_PER_EVENT = 100;

/** What the provider allows: `requests` and `tokens` in any span of `perMs`, `streams` at once, and a daily budget. */
export const ALLOWANCE = { requests: 600, tokens: 200_000, perMs: 60_000, streams: 8, tokensPerDay: 100_000_000 };

/**
 * A fake provider, which answers 429 above its `requests`, `tokens` or `streams`. It answers `{ prompt, max_tokens }`
 * with server-sent events, each `{ text }`, and lastly `{ usage }`. `replyTokens` gives the length of the next reply,
 * and `think` is awaited after each event. The server emits `'accepted'` or `'refused'` for each call.
 */
export function createModel({
  allowance = ALLOWANCE,
  replyTokens = () => 600,
  think = () => sleep(200),
  now = () => performance.now(),
} = {}) {
  let recent = [];
  let streams = 0;

  function hasRoomFor({ at, tokens }) {
    recent = recent.filter((call) => call.at > at - allowance.perMs);
    const total = recent.reduce((sum, call) => sum + call.tokens, tokens);
    return recent.length < allowance.requests && total <= allowance.tokens && streams < allowance.streams;
  }

  const server = createServer(async (request, response) => {
    const { prompt, max_tokens: maxTokens = Infinity } = await json(request);
    const length = Math.min(replyTokens(), maxTokens);
    const call = { at: now(), prompt, tokens: Math.floor(prompt.length / 4) + length };
    if (!hasRoomFor(call)) {
      server.emit('refused', call);
      return response.writeHead(429, { 'retry-after': 1 }).end();
    }
    recent.push(call);
    server.emit('accepted', call);

    streams++;
    response.once('close', () => streams--).writeHead(200, { 'content-type': 'text/event-stream' });
    for (let left = length; left > 0 && !response.destroyed; left -= TOKENS_PER_EVENT) {
      response.write(eventText({ text: 'bla '.repeat(Math.min(left, TOKENS_PER_EVENT)) }));
      await think();
    }
    response.end(eventText({ usage: { total_tokens: call.tokens } }));
  });
  return server;
}

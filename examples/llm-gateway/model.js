import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

const TOKENS_PER_LINE = 100;

/**
 * A fake model. It answers `{ prompt, max_tokens }` with lines of JSON, each `{ text }`, and lastly `{ usage }`.
 * `replyTokens` gives the length of the next reply, and `think` is awaited after each line.
 */
export function createModel({ replyTokens = () => 600, think = () => sleep(200) } = {}) {
  return createServer(async (request, response) => {
    const { prompt, max_tokens: maxTokens = Infinity } = await json(request);
    const tokens = Math.min(replyTokens(), maxTokens);
    for (let left = tokens; left > 0 && !response.destroyed; left -= TOKENS_PER_LINE) {
      response.write(`${JSON.stringify({ text: 'bla '.repeat(Math.min(left, TOKENS_PER_LINE)) })}\n`);
      await think();
    }
    response.end(`${JSON.stringify({ usage: { total_tokens: prompt.split(' ').length + tokens } })}\n`);
  });
}

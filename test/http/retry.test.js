import { createServer } from 'node:http';
import express from 'express';
import { rateLimit } from 'headgate/express';
import { Agent, RetryAgent, request } from 'undici';
import { expect, onTestFinished, test } from 'vitest';
import { listen } from './support/client.js';

test('a client that obeys Retry-After passes on its first retry', async () => {
  // 1.4 s, so that rounding down or to the nearest second would bring the client back early.
  const limit = rateLimit({ limits: '1/1400ms', key: () => 'k' });
  const allowed = [];
  const app = express()
    .use((_req, _res, next) => {
      // Spent here, so that no delay on a busy machine can come between this and the first try.
      if (allowed.length === 0) limit.limiter.tryConsumeSync('k');
      next();
    })
    .use(limit, (_req, res) => res.end());
  limit.limiter.on('decision', (decision) => allowed.push(decision.allowed));

  // With no Retry-After to go by, it would come back after 1 ms.
  const dispatcher = new RetryAgent(new Agent(), { maxRetries: 1, minTimeout: 1 });
  onTestFinished(() => dispatcher.destroy());
  const { statusCode } = await request(await listen(createServer(app)), { dispatcher });
  expect([statusCode, allowed]).toEqual([200, [true, false, true]]);
});

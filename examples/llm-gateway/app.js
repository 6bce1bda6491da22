import express from 'express';
import { concurrency, tokenBucket } from 'headgate';
import { rateLimit } from 'headgate/express';
import { eventsOf, eventText } from './events.js';
import { guessTokens, MAX_REPLY_TOKENS } from './provider.js';

const USUAL_REPLY_TOKENS = 200;
const TENANTS_BY_API_KEY = new Map(Array.from({ length: 10 }, (_, at) => [`key-${at + 1}`, `tenant-${at + 1}`]));

/** The gateway. `fetchModel` is from provider.js. */
export function createApp({ store, modelUrl, fetchModel }) {
  // A tenant over its own limits is refused. That also bounds how many of its calls wait for the provider.
  const limitTenant = rateLimit({
    name: 'chat',
    store,
    limits: {
      requests: '60/min',
      // A bucket repays debt in full and loses nothing to a high estimate, so real use tracks `refill`.
      tokens: tokenBucket({ capacity: 5000, refill: 20_000, per: '1m' }),
      streams: concurrency({ limit: 4 }),
    },
    key: (req) => req.tenant,
    cost: ({ body }) => ({ tokens: guessTokens(body.prompt) + (body.max_tokens ?? USUAL_REPLY_TOKENS) }),
  });

  return express().post('/chat', express.json(), checkRequest, limitTenant, async (req, res) => {
    const clientLeft = new AbortController();
    res.once('close', () => clientLeft.abort());

    let tokens = 0;
    let failure;
    try {
      const reply = await fetchModel(modelUrl, {
        method: 'POST',
        headers: { 'x-tenant': req.tenant, 'x-priority': req.get('x-priority') === 'batch' ? 'batch' : 'interactive' },
        body: JSON.stringify(req.body),
        signal: clientLeft.signal,
      });
      if (!reply.ok) throw new Error(`The model answered ${reply.status}: ${await reply.text()}`);
      // Until the model reports its usage, keep a running guess: the stream may be cut short.
      tokens = guessTokens(req.body.prompt);
      res.type('text/event-stream');
      for await (const event of eventsOf(reply)) {
        tokens = event.usage ? event.usage.total_tokens : tokens + guessTokens(event.text);
        res.write(eventText(event));
      }
    } catch (error) {
      failure = error;
      // The model may have the prompt even if the client left before its first word.
      if (clientLeft.signal.aborted) tokens ||= guessTokens(req.body.prompt);
    }

    await req.rateLimit.settle({ tokens });
    if (!failure) res.end();
    else if (res.headersSent) res.destroy();
    else if (failure.code === 'LIMIT_EXCEEDED') res.status(503).json({ error: 'model_busy' });
    else res.status(502).json({ error: 'model_failed' });
  });
}

function checkRequest(req, res, next) {
  req.tenant = TENANTS_BY_API_KEY.get(req.get('x-api-key'));
  if (!req.tenant) return res.status(401).json({ error: 'unknown_api_key' });
  const { prompt, max_tokens: maxTokens = 1 } = req.body ?? {};
  if (typeof prompt === 'string' && Number.isInteger(maxTokens) && maxTokens > 0 && maxTokens <= MAX_REPLY_TOKENS) {
    return next();
  }
  res.status(400).json({ error: `Send a prompt, and optionally max_tokens from 1 to ${MAX_REPLY_TOKENS}.` });
}

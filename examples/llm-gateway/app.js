import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import express from 'express';
import { concurrency, tokenBucket } from 'headgate';
import { rateLimit } from 'headgate/express';

const USUAL_REPLY_TOKENS = 200;
const MAX_REPLY_TOKENS = 4000;
const API_KEYS = new Set(['key-1', 'key-2']);

const guessTokens = (text) => Math.ceil(text.length / 4);

export function createApp({ store, modelUrl }) {
  const limit = rateLimit({
    name: 'chat',
    store,
    limits: {
      requests: '60/min',
      // A bucket repays debt in full and loses nothing to a high estimate, so real use tracks `refill`.
      tokens: tokenBucket({ capacity: 5000, refill: 20_000, per: '1m' }),
      streams: concurrency({ limit: 4 }),
    },
    key: (req) => req.get('x-api-key'),
    cost: ({ body }) => ({ tokens: guessTokens(body.prompt) + (body.max_tokens ?? USUAL_REPLY_TOKENS) }),
  });

  return express().post('/chat', express.json(), checkRequest, limit, async (req, res) => {
    const clientLeft = new AbortController();
    res.once('close', () => clientLeft.abort());

    let tokens = 0;
    let failed = false;
    try {
      const reply = await fetch(modelUrl, {
        method: 'POST',
        body: JSON.stringify(req.body),
        signal: clientLeft.signal,
      });
      if (!reply.ok) throw new Error(`The model answered ${reply.status}.`);
      // Until the model reports its usage, keep a running guess: the stream may be cut short.
      tokens = guessTokens(req.body.prompt);
      res.type('application/x-ndjson');
      for await (const line of createInterface(Readable.fromWeb(reply.body))) {
        const { text, usage } = JSON.parse(line);
        tokens = usage ? usage.total_tokens : tokens + guessTokens(text);
        res.write(`${line}\n`);
      }
    } catch {
      failed = true;
      // The model has the prompt even if the client left before its first word.
      if (clientLeft.signal.aborted) tokens ||= guessTokens(req.body.prompt);
    }

    await req.rateLimit.settle({ tokens });
    if (!failed) res.end();
    else if (res.headersSent) res.destroy();
    else res.status(502).json({ error: 'model_failed' });
  });
}

function checkRequest(req, res, next) {
  if (!API_KEYS.has(req.get('x-api-key'))) return res.status(401).json({ error: 'unknown_api_key' });
  const { prompt, max_tokens: maxTokens = 1 } = req.body ?? {};
  if (typeof prompt === 'string' && Number.isInteger(maxTokens) && maxTokens > 0 && maxTokens <= MAX_REPLY_TOKENS) {
    return next();
  }
  res.status(400).json({ error: `Send a prompt, and optionally max_tokens from 1 to ${MAX_REPLY_TOKENS}.` });
}

// `/v1/consume` and `/v1/peek`: decisions for programs in any language.

import type { IncomingMessage, ServerResponse } from 'node:http';
import { type Decision, type Entry, HeadgateError, tryConsumeAll } from '../index.ts';
import { PEEK_AT } from '../limiter/call.ts';
import { CORE, type Core } from '../limiter/core.ts';
import { decide } from '../limiter/decide.ts';
import { MAX_ENTRIES } from '../limiter/joint.ts';
import { checkOptions, describe, isRecord, kindOnly } from '../limits/check.ts';
import { keyOfJson } from '../limits/key-json.ts';
import type { PolicyEnforcer } from '../policy/enforcer.ts';
import { shortened } from '../policy/keys.ts';
import type { LivePolicy } from '../policy/live.ts';
import { sendError, sendJson } from './respond.ts';

const MAX_BODY_BYTES = 64 * 1024;
const FIELDS = ['rule', 'key', 'cost', 'tier'];
const EXAMPLE = '{"rule":"api","key":"user-7"}';

const invalid = (message: string): HeadgateError => new HeadgateError('INVALID_ARGUMENT', message);

export class Api {
  readonly #policy: LivePolicy;
  readonly #enforcer: PolicyEnforcer;

  constructor(policy: LivePolicy, enforcer: PolicyEnforcer) {
    this.#policy = policy;
    this.#enforcer = enforcer;
  }

  /** Rejects only for a fault of the service's own. */
  async answer(request: IncomingMessage, response: ServerResponse, isPeek: boolean): Promise<void> {
    // A web page cannot send this type to another origin without asking first.
    if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
      return sendError(response, 415, 'Send Content-Type: application/json.');
    }
    const body = await readBody(request);
    if (body === undefined) {
      response.shouldKeepAlive = false;
      return sendError(response, 413, `The body must be at most ${MAX_BODY_BYTES} bytes.`);
    }
    try {
      const entries = this.#entriesOf(parseJson(body));
      sendJson(response, 200, plain(await (isPeek ? peekAll(entries) : tryConsumeAll(entries))));
    } catch (error) {
      if (!(error instanceof HeadgateError)) throw error;
      sendError(response, 400, error.message);
    }
  }

  #entriesOf(json: unknown): Entry[] {
    if (!Array.isArray(json)) return [this.#entryOf(json)];
    if (json.length === 0 || json.length > MAX_ENTRIES) {
      throw invalid(`A list must have 1 to ${MAX_ENTRIES} entries such as ${EXAMPLE}, but has ${json.length}.`);
    }
    return json.map((item) => this.#entryOf(item));
  }

  /** `null` is how many languages leave a field out. */
  #entryOf(json: unknown): Entry {
    if (!isRecord(json)) throw invalid(`An entry must be an object such as ${EXAMPLE}, but is ${kindOnly(json)}.`);
    checkOptions(json, FIELDS, 'An entry', 'INVALID_ARGUMENT');
    const missing = ['rule', 'key'].find((field) => (json[field] ?? undefined) === undefined);
    if (missing) throw invalid(`An entry needs a ${missing}, as in ${EXAMPLE}.`);
    const { rules, ipv6Subnet } = this.#policy.current;
    const rule = rules.find(({ name }) => name === json.rule);
    if (rule === undefined) throw invalid(`The policy has no rule named ${describe(json.rule)}.`);
    const tier = json.tier ?? (typeof rule.tier === 'string' ? rule.tier : undefined);
    if (tier !== undefined && typeof tier !== 'string') throw invalid(`tier must be text, but is ${describe(tier)}.`);
    // The library's own advice is in JavaScript.
    if (typeof json.cost === 'string')
      throw invalid(`cost must be a number with no quotes, but is ${describe(json.cost)}.`);
    return {
      limiter: this.#enforcer.limiter(rule.name) as Entry['limiter'],
      key: keyOfJson(json.key, { ipv6Subnet, spell: shortened }),
      cost: (json.cost ?? rule.cost) as Entry['cost'],
      tier,
    };
  }
}

/** `undefined` as soon as it is known to be too large. It never settles if the client leaves. */
function readBody(request: IncomingMessage): Promise<Buffer | undefined> {
  return new Promise((resolve) => {
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) return resolve(undefined);
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= MAX_BODY_BYTES) chunks.push(chunk);
      else resolve(undefined);
    });
    request.on('end', () => resolve(Buffer.concat(chunks)));
  });
}

// Strict, since keys that differ only in bad bytes would otherwise be one.
const utf8 = new TextDecoder('utf-8', { fatal: true });

function parseJson(body: Buffer): unknown {
  try {
    return JSON.parse(utf8.decode(body));
  } catch {
    throw invalid(`The body must be JSON in UTF-8, such as ${EXAMPLE}.`);
  }
}

async function peekAll(entries: readonly Entry[]): Promise<Decision> {
  return decide(
    entries.map(({ limiter, key, cost, tier }) =>
      (limiter as unknown as { [CORE]: Core })[CORE].readEntry(PEEK_AT, key, { cost, tier }),
    ),
  );
}

function plain(decision: Decision): Decision {
  const { allowed, reason, granted, retryAfterMs, limit, remaining, resetAfterMs, degraded, limits } = decision;
  return { allowed, reason, granted, retryAfterMs, limit, remaining, resetAfterMs, degraded, limits };
}

// Finds a rule's key and tier in a request.
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import type { Key } from '../index.ts';
import { decodeOnce, type Path, type Reading } from './matching/path.ts';
import type { RequestView } from './matching/request.ts';
import type { Rule, Source } from './types.ts';

/** What the application gave for each `value:NAME`. */
export type Values = ReadonlyMap<string, Key | null | undefined>;

const MAX_PART_LENGTH = 512;

export function digestOf(text: string): string {
  return bytesToHex(sha256(utf8ToBytes(text)));
}

/** A client chooses the length of its own key, which must neither fail a decision nor fill a store. */
export function shortened(text: string): string {
  return text.length <= MAX_PART_LENGTH ? text : `sha256:${digestOf(text)}`;
}

type Part = Key | null | undefined;

/** One request's keys and tiers. A client chooses how long a part is, so each is read once, however many rules ask. */
export class RequestKeys {
  readonly #request: RequestView;
  readonly #values: Values | undefined;
  /** By source, for a query and a cookie. */
  #parsed: Map<string, string | undefined> | undefined;
  #decoded: Map<string, string> | undefined;
  #digests: Map<string, string> | undefined;

  constructor(request: RequestView, values: Values | undefined) {
    this.#request = request;
    this.#values = values;
  }

  keyOf(rule: Rule): Key {
    if (rule.key.length === 1) return this.#partOf(rule.key[0], rule);
    return rule.key.flatMap((source) => this.#partOf(source, rule));
  }

  /** One of the rule's tiers, or none. */
  tierOf(rule: Rule): string | undefined {
    if (typeof rule.tier !== 'object') return rule.tier;
    const name = String(this.#read(rule.tier, rule) ?? '');
    return name !== '' && Object.hasOwn(rule.options.tiers as object, name) ? name : undefined;
  }

  #partOf(source: Source, rule: Rule): Key {
    const part = this.#read(source, rule);
    return Array.isArray(part) && part.length > 0 ? part.map((each) => this.#orAddress(each)) : this.#orAddress(part);
  }

  #orAddress<Given>(part: Given | null | undefined) {
    if (part === undefined || part === null || part === '' || (Array.isArray(part) && part.length === 0)) {
      return this.#request.addressKey;
    }
    if (typeof part !== 'string' || part.length <= MAX_PART_LENGTH) return part;
    this.#digests ??= new Map();
    return once(this.#digests, part, shortened);
  }

  #read({ kind, name, text }: Source, rule: Rule): Part {
    const request = this.#request;
    switch (kind) {
      case 'address':
        return request.addressKey;
      case 'global':
        return 'global';
      case 'method':
        return request.method;
      case 'host':
        return request.isHostDoubtful ? undefined : request.host;
      case 'path':
        return pathFor(rule, request.path).tidied.text || '/';
      case 'header': {
        const value = request.header(name);
        return typeof value === 'string' ? value : undefined;
      }
      case 'query':
      case 'cookie':
        this.#parsed ??= new Map();
        return once(this.#parsed, text, () => request[kind](name));
      case 'param':
        return this.#paramOf(name, rule);
      case 'value':
        return this.#values?.get(name);
    }
  }

  #paramOf(name: string, rule: Rule): string | undefined {
    const path = pathFor(rule, this.#request.path);
    const found = this.#paramUnder(path, name, rule);
    const other = path.afterHost && this.#paramUnder(path.afterHost, name, rule);
    // Under `/:tenant/**`, `//a/b` names two tenants.
    return other === undefined || other === found ? found : undefined;
  }

  #paramUnder(path: Path, name: string, rule: Rule): string | undefined {
    const tidied = paramIn(path.tidied, name, rule);
    if (tidied !== undefined && !path.isDoubtful) return tidied;
    const raw = paramIn(path.sent, name, rule);
    this.#decoded ??= new Map();
    const sent = raw && once(this.#decoded, raw, decodeOnce);
    // `/users/7/../8` names two users, and the server may take either.
    return tidied === undefined || sent === undefined || sent === tidied ? (tidied ?? sent) : undefined;
  }
}

/** Where only `/login` brings `//x/login` under the rule, each new `x` must not be a new key. */
function pathFor({ match }: Rule, path: Path): Path {
  const { sent, tidied, afterHost } = path;
  if (afterHost === undefined) return path;
  const fits = (reading: Reading) => match.some(({ paths }) => paths?.has(reading));
  return !fits(sent) && !fits(tidied) && afterHost.readings.some(fits) ? afterHost : path;
}

function paramIn(reading: Reading, name: string, { match }: Rule): string | undefined {
  for (const { paths } of match) {
    const value = paths?.param(name, reading);
    if (value !== undefined) return value;
  }
  return undefined;
}

function once<Result>(known: Map<string, Result>, text: string, find: (text: string) => Result): Result {
  if (!known.has(text)) known.set(text, find(text));
  return known.get(text) as Result;
}

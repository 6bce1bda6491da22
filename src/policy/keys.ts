// Finds a rule's key and tier in a request.
import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import type { Key } from '../index.ts';
import { decodeOnce, type Reading } from './matching/path.ts';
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

export function keyOf(rule: Rule, request: RequestView, values: Values | undefined): Key {
  if (rule.key.length === 1) return partOf(rule.key[0], rule, request, values);
  return rule.key.flatMap((source) => partOf(source, rule, request, values));
}

function partOf(source: Source, rule: Rule, request: RequestView, values: Values | undefined): Key {
  const part = read(source, rule, request, values);
  return Array.isArray(part) && part.length > 0
    ? part.map((each) => orAddress(each, request))
    : orAddress(part, request);
}

function orAddress<Part>(part: Part | null | undefined, request: RequestView) {
  if (part === undefined || part === null || part === '' || (Array.isArray(part) && part.length === 0)) {
    return request.addressKey;
  }
  return typeof part === 'string' ? shortened(part) : part;
}

/** One of the rule's tiers, or none. */
export function tierOf(rule: Rule, request: RequestView, values: Values | undefined): string | undefined {
  if (typeof rule.tier !== 'object') return rule.tier;
  const name = String(read(rule.tier, rule, request, values) ?? '');
  return Object.hasOwn(rule.options.tiers as object, name) ? name : undefined;
}

function read({ kind, name }: Source, rule: Rule, request: RequestView, values: Values | undefined) {
  switch (kind) {
    case 'address':
      return request.addressKey;
    case 'global':
      return 'global';
    case 'method':
      return request.method;
    case 'host':
      return request.host;
    case 'path':
      return request.path.tidied.text || '/';
    case 'header': {
      const value = request.header(name);
      return typeof value === 'string' ? value : undefined;
    }
    case 'query':
      return request.query(name);
    case 'cookie':
      return request.cookie(name);
    case 'param':
      return paramOf(name, rule, request);
    case 'value':
      return values?.get(name);
  }
}

function paramOf(name: string, { match }: Rule, { path }: RequestView): string | undefined {
  const paramIn = (reading: Reading): string | undefined => {
    for (const { paths } of match) {
      const value = paths?.param(name, reading);
      if (value !== undefined) return value;
    }
    return undefined;
  };
  const tidied = paramIn(path.tidied);
  if (tidied !== undefined && !path.isDoubtful) return tidied;
  const raw = paramIn(path.sent);
  const sent = raw && decodeOnce(raw);
  // `/users/7/../8` names two users, and the server may take either.
  return tidied === undefined || sent === undefined || sent === tidied ? (tidied ?? sent) : undefined;
}

// JSON lines: Caddy's, Traefik's, CloudFront's, those with the usual field names, and collectors' that wrap a line of text.

import { Entry } from '../entry.ts';
import { BAD_JSON, OTHER_OUTPUT } from '../reasons.ts';
import { cloudFrontUnescaperOf, isCloudFrontField } from './cloudfront.ts';
import type { Field, FieldNames } from './field-names.ts';
import type { FileContext, Format, Reading, Wrapped } from './format.ts';
import { FieldRecord } from './record.ts';

type Json = Record<string, unknown>;

/** A key's roles and those of the keys under it, so that no name is worked out twice. */
interface Key {
  path: string;
  fields: Field[];
  children: Map<string, Key>;
}

const MAX_DEPTH = 5;
/** Clients choose the names of headers. */
const MAX_REMEMBERED_KEYS = 2000;
const MAX_KEY_LENGTH = 200;
/** An array with an object on each line is read too. */
const OBJECT_START = /^\[?\s*\{/;
const ARRAY_EDGE = /^[[\]]$/;
/** Where Docker, Fluent Bit, journald, Logstash and Google Cloud put a line of text. */
const TEXT_KEYS = ['log', 'MESSAGE', 'message', 'textPayload'];
/** Docker splits a line every 16 KB, or a few bytes sooner. */
const MIN_DOCKER_PIECE_BYTES = 16_000;

const isObject = (value: unknown): value is Json => typeof value === 'object' && value !== null;

export const json: Format = (file) => {
  const keys = new KeyTree(file.names);
  return (line) => {
    if (!OBJECT_START.test(line)) return ARRAY_EDGE.test(line) ? 'heading' : undefined;
    let object: Json;
    try {
      object = JSON.parse(line.slice(line.indexOf('{'), endOfObject(line)));
    } catch {
      return BAD_JSON;
    }
    if ('c-ip' in object && Object.keys(object).some(isCloudFrontField)) return cloudFrontEntryOf(object, keys, file);
    const record = keys.recordOf(object);
    const isRequest = record.get('path') !== undefined || record.get('request') !== undefined;
    return (isRequest ? undefined : wrappedIn(object, record)) ?? entryOf(object, record, file);
  };
};

function endOfObject(line: string): number {
  let end = line.length;
  while (' \t,]'.includes(line[end - 1])) end--;
  return end;
}

function wrappedIn(object: Json, record: FieldRecord): Wrapped | undefined {
  const { log, stream } = object;
  if (typeof log === 'string' && (stream === 'stdout' || stream === 'stderr')) {
    const isPartial = !log.endsWith('\n') && Buffer.byteLength(log) >= MIN_DOCKER_PIECE_BYTES;
    return { inner: isPartial ? log : log.trimEnd(), stream, isPartial };
  }
  if (record.get('address') !== undefined) return undefined;
  const inner = TEXT_KEYS.map((key) => object[key]).find((value) => typeof value === 'string');
  return inner ? { inner: inner.trimEnd() } : undefined;
}

function entryOf(object: Json, record: FieldRecord, { times, names }: FileContext): Reading {
  const { logger, request, duration, ClientAddr, ClientHost } = object;
  const isCaddy = isObject(request) && ('remote_ip' in request || 'remote_addr' in request) && 'ts' in object;
  // Caddy's errors describe a request that its access log has too.
  if (isCaddy && typeof logger === 'string' && logger.startsWith('http.') && !logger.startsWith('http.log.access'))
    return OTHER_OUTPUT;
  const isTraefik = typeof ClientAddr === 'string';
  const entry = record.toEntry(isCaddy ? 'Caddy JSON' : isTraefik ? 'Traefik JSON' : 'JSON', times);
  if (!(entry instanceof Entry)) return entry;
  if (isCaddy && !names.given.has('time')) entry.timeMs = times.startOf(entry.timeMs, Number(duration) * 1000);
  if (names.given.has('address')) return entry;
  if (isCaddy && typeof request.remote_ip === 'string') entry.peer = request.remote_ip;
  if (isTraefik) {
    entry.peer = ClientAddr;
    // ClientHost is X-Forwarded-For, where there was one and Traefik trusted its sender.
    const isPeer = ClientAddr.startsWith(`${ClientHost}:`) || ClientAddr.startsWith(`[${ClientHost}]`);
    if (typeof ClientHost === 'string' && !isPeer) entry.forwardedFor ??= ClientHost;
  }
  return entry;
}

function cloudFrontEntryOf(object: Json, keys: KeyTree, { times }: FileContext): Reading {
  for (const [name, value] of Object.entries(object)) {
    if (typeof value === 'string') object[name] = cloudFrontUnescaperOf(name)(value);
  }
  const entry = keys.recordOf(object).toEntry('CloudFront JSON', times, 'Z');
  if (entry instanceof Entry) entry.timeMs = times.startOf(entry.timeMs, Number(object['time-taken']) * 1000);
  return entry;
}

class KeyTree {
  private readonly names: FieldNames;
  private readonly root: Key = { path: '', fields: [], children: new Map() };
  private size = 0;

  constructor(names: FieldNames) {
    this.names = names;
  }

  recordOf(object: Json): FieldRecord {
    const record = new FieldRecord();
    this.walk(object, this.root, 1, record);
    return record;
  }

  private walk(object: Json, parent: Key, depth: number, record: FieldRecord): void {
    for (const name in object) {
      if (name.length > MAX_KEY_LENGTH) continue;
      const value = object[name];
      const key = parent.children.get(name) ?? this.add(parent, name);
      if (isObject(value) && !Array.isArray(value)) {
        if (depth < MAX_DEPTH) this.walk(value, key, depth + 1, record);
      } else if (key.fields.length > 0 && value !== null) {
        // A header that was sent twice is a list.
        record.add(key.fields, Array.isArray(value) ? value.filter((item) => !isObject(item)).join(', ') : `${value}`);
      }
    }
  }

  private add(parent: Key, name: string): Key {
    const path = parent === this.root ? name : `${parent.path}.${name}`;
    const key: Key = { path, fields: this.names.fieldsOf(path), children: new Map() };
    if (this.size++ < MAX_REMEMBERED_KEYS) parent.children.set(name, key);
    return key;
  }
}

// Reads a store's URL. No message here quotes any part of it that could be a password.
import { UsageError } from '../command.ts';

export interface Host {
  readonly host: string;
  readonly port: number;
}

export interface Login {
  readonly username: string | undefined;
  readonly password: string | undefined;
}

export interface RedisLocation {
  readonly scheme: 'redis';
  readonly topology: 'standalone' | 'cluster' | 'sentinel';
  readonly hasTls: boolean;
  readonly hosts: readonly Host[];
  readonly login: Login;
  readonly database: number;
  readonly masterName: string;
  readonly sentinelLogin: Login;
}

/** `label` names the store in messages, and holds no secret. */
export type Location = { readonly label: string } & (
  | { readonly scheme: 'memory' }
  | { readonly scheme: 'sqlite'; readonly path: string }
  | { readonly scheme: 'postgres'; readonly url: string }
  | RedisLocation
);

const FORMS =
  'memory, redis://HOST:PORT, rediss://HOST:PORT, redis+cluster://HOST:PORT,HOST:PORT, ' +
  'redis+sentinel://HOST:PORT,HOST:PORT/MASTER, postgres://USER@HOST/DATABASE or sqlite:PATH';

const REDIS_URL = /^(?:redis|valkey)(s?)(?:\+(cluster|sentinel))?:\/\/(.*)$/is;
const POSTGRES_URL = /^postgres(?:ql)?:\/\/(?:[^/?#]*@)?([^/?#@]*)(\/[^?#@]*)?(?:\?[^@]*)?$/i;
const SENTINEL_QUERY = /\?(?=sentinel(?:Username|Password)=)/;
const HOST = /^(?:\[([\da-f:.]+)\]|([\w.-]*))(?::(\d{1,5}))?$/i;
const REDIS_PORT = 6379;
const SENTINEL_PORT = 26_379;

const badUrl = (problem: string): UsageError => new UsageError(`The store's URL ${problem}`);

export function parseLocation(given: string): Location {
  const text = given.trim();
  if (text === 'memory') return { scheme: 'memory', label: 'memory' };
  if (/^sqlite:/i.test(text)) return parseSqlite(text.replace(/^sqlite:(\/\/)?/i, ''));
  if (/^postgres(ql)?:\/\//i.test(text)) return parsePostgres(text);
  const [, tls, topology = 'standalone', rest] = REDIS_URL.exec(text) ?? [];
  if (rest === undefined) throw new UsageError(`The store must be ${FORMS}.`);
  return parseRedis(rest, topology.toLowerCase() as RedisLocation['topology'], tls !== '');
}

function parseSqlite(path: string): Location {
  if (path === '') throw badUrl('names no file. Write sqlite:limits.db.');
  return { scheme: 'sqlite', path, label: `SQLite at ${path}` };
}

/** The client reads the rest, such as `?sslmode=require`. */
function parsePostgres(url: string): Location {
  const [, hosts, path = ''] = POSTGRES_URL.exec(url) ?? [];
  if (hosts === undefined || /:(?!\d{1,5}(,|$))/.test(hosts.replace(/\[.*?\]/g, ''))) {
    throw badUrl(
      'must be postgres://USER:PASSWORD@HOST:PORT/DATABASE, with any / ? # or @ in it as %2F %3F %23 or %40.',
    );
  }
  return { scheme: 'postgres', url, label: `PostgreSQL at ${hosts || 'its default host'}${path}` };
}

function parseRedis(rest: string, topology: RedisLocation['topology'], hasTls: boolean): Location {
  const [address, query] = rest.split(SENTINEL_QUERY);
  // The last @, so that a password may hold any character.
  const at = address.lastIndexOf('@');
  const [username, ...password] = address.slice(0, Math.max(at, 0)).split(':');
  const place = address.slice(at + 1);
  const isSentinel = topology === 'sentinel';
  if (place.includes('?') || (query !== undefined && !isSentinel)) {
    throw badUrl('takes no options after ?, but for sentinelUsername and sentinelPassword with redis+sentinel://.');
  }
  const [list, ...segments] = place.replace(/\/$/, '').split('/');
  const hosts = list.split(',').map((host) => parseHost(host, isSentinel ? SENTINEL_PORT : REDIS_PORT));
  if (topology === 'standalone' && hosts.length > 1) {
    throw badUrl('names several hosts. For those, start it with redis+cluster:// or redis+sentinel://.');
  }
  const masterName = decoded(isSentinel ? segments.shift() : undefined) ?? '';
  if (isSentinel && masterName === '') throw badUrl('names no master. Write redis+sentinel://HOST:PORT/MASTER.');
  const database = segments.join('/') || '0';
  if (!/^\d{1,5}$/.test(database)) throw badUrl("may end only in a database's number, such as /0.");
  if (topology === 'cluster' && Number(database) !== 0) throw badUrl('names a database, but a Cluster uses only 0.');
  const options = new URLSearchParams(query?.replaceAll('+', '%2B'));
  const name = { standalone: 'Redis', cluster: 'Redis Cluster', sentinel: `Redis '${masterName}' by Sentinel` }[
    topology
  ];
  const shown = hosts.map(({ host, port }) => `${host.includes(':') ? `[${host}]` : host}:${port}`);
  return {
    scheme: 'redis',
    label: `${name} at ${shown.join(',')}${Number(database) === 0 ? '' : `/${database}`}`,
    topology,
    hasTls,
    hosts,
    login: { username: decoded(username), password: decoded(password.join(':')) },
    database: Number(database),
    masterName,
    sentinelLogin: {
      username: options.get('sentinelUsername') ?? undefined,
      password: options.get('sentinelPassword') ?? undefined,
    },
  };
}

function parseHost(text: string, defaultPort: number): Host {
  const match = HOST.exec(text);
  const port = Number(match?.[3] ?? defaultPort);
  if (match === null || port < 1 || port > 65_535) {
    throw badUrl('must have a host and a port from 1 to 65535, as in redis://USER:PASSWORD@127.0.0.1:6379.');
  }
  return { host: match[1] ?? (match[2] || '127.0.0.1'), port };
}

function decoded(text: string | undefined): string | undefined {
  try {
    return text ? decodeURIComponent(text) : undefined;
  } catch {
    throw badUrl('has a % that starts no escape. Write it as %25.');
  }
}

// The options that say which store to use, and how.
import { type Command, Option } from 'commander';
import { type Environment, Failure, UsageError } from '../command.ts';
import { durationMs, wholeNumber } from '../options.ts';
import { duration } from '../text.ts';
import type { StoreOptions } from './client.ts';
import { type Location, parseLocation } from './location.ts';

export type StoreFlags = Omit<StoreOptions, 'keySecret' | 'createTable'> & { store?: string };

export interface StoreSettings {
  readonly location: Location;
  readonly options: StoreOptions;
}

/** The options that only some stores take. */
const STORES_BY_OPTION = {
  prefix: ['redis'],
  shards: ['redis'],
  shardedProxy: ['redis'],
  table: ['postgres', 'sqlite'],
} as const;

const STORE_HELP = `
Stores:
  redis://[USER:PASSWORD@]HOST[:PORT][/DB]         rediss:// for TLS, here and below
  redis+cluster://HOST:PORT,HOST:PORT
  redis+sentinel://HOST:PORT,HOST:PORT/MASTER
  postgres://USER:PASSWORD@HOST:PORT/DATABASE
  sqlite:PATH

Environment:
  HEADGATE_STORE       the default for --store, which keeps a password out of the process list
  HEADGATE_KEY_SECRET  the store's keySecret, if your application sets one`;

export function withStoreOptions(command: Command, defaultTimeoutMs: number): Command {
  const timeout = new Option('--timeout <duration>', 'how long to wait for the store');
  return command
    .optionsGroup('Store options:')
    .option('--store <url>', 'where usage is kept')
    .option('--prefix <text>', 'the start of every Redis key (default: hg)')
    .option('--shards <count>', 'how many hash tags Redis keys are spread over (default: 16)', wholeNumber(1, 1024))
    .option('--sharded-proxy', 'Redis is behind a proxy such as twemproxy')
    .option('--table <name>', 'the table in PostgreSQL or SQLite (default: headgate)')
    .addOption(timeout.argParser(durationMs).default(defaultTimeoutMs, duration(defaultTimeoutMs)))
    .option(
      '--instances <count>',
      'how many processes divide the limits in an outage (default: 1)',
      wholeNumber(1, 1e6),
    )
    .addHelpText('after', STORE_HELP);
}

/** With no store named, it is memory. */
export function readStoreSettings(flags: StoreFlags, env: Environment): StoreSettings {
  const location = parseLocation(flags.store ?? (env.HEADGATE_STORE || 'memory'));
  const keySecret = env.HEADGATE_KEY_SECRET;
  if (keySecret === '') throw new Failure('HEADGATE_KEY_SECRET is set, but empty. Give it the secret, or unset it.');
  const options: StoreOptions = { timeout: flags.timeout, instances: flags.instances, keySecret };
  for (const [name, schemes] of Object.entries(STORES_BY_OPTION)) {
    const value = flags[name as keyof typeof STORES_BY_OPTION];
    if (value === undefined) continue;
    if (!schemes.some((scheme) => scheme === location.scheme)) {
      const flag = name.replace(/[A-Z]/, (letter) => `-${letter.toLowerCase()}`);
      throw new UsageError(`--${flag} is for ${schemes.join(' and ')} stores, but the store is ${location.label}.`);
    }
    Object.assign(options, { [name]: value });
  }
  return { location, options };
}

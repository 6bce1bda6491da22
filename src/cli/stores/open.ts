// Opens a store, and finds out whether it answers.
import { createLimiter, HeadgateError, memoryStore, type Store } from '../../index.ts';
import { afterMs, cancelTimer } from '../../runtime.ts';
import { Failure } from '../command.ts';
import type { Client, ErrorListener } from './client.ts';
import type { Location } from './location.ts';
import type { StoreSettings } from './options.ts';

export interface OpenStore {
  readonly store: Store;
  /** Why it did not answer, if it did not. Its client goes on trying. */
  readonly failure: string | undefined;
  /** Whether that failure is the server's refusal of these settings, which waiting will not end. */
  readonly isRefused: boolean;
  close(): Promise<void>;
}

/** The first call also connects, and may make a table, so it gets at least this long. */
const FIRST_ANSWER_MS = 3000;
const CLOSE_WITHIN_MS = 1000;

const REFUSAL =
  /WRONGPASS|NOAUTH|NOPERM|authentication failed|password must be|DB index|does not exist|permission denied|not a database|not one of headgate's/i;

export async function openStore({ location, options }: StoreSettings, cwd: string): Promise<OpenStore> {
  // A client that cannot connect only queues the call, and gives its reason in an event.
  let clientError: Error | undefined;
  let giveUp = (_error: Error): void => {};
  const gaveUp = new Promise<Error>((resolve) => {
    giveUp = resolve;
  });
  const hasOtherHosts = location.scheme === 'redis' && location.hosts.length > 1;
  const client = await connect(location, cwd, options.createTable !== false, (error) => {
    clientError ??= error;
    if (!hasOtherHosts || REFUSAL.test(error.message)) giveUp(error);
  });
  const closeClient = (): Promise<void> => settledSoon(async () => client.close());
  try {
    const store = client.makeStore(options);
    const trial = client.makeStore({ ...options, timeout: Math.max(options.timeout, FIRST_ANSWER_MS) });
    const error = await Promise.race([gaveUp, errorOfFirstCall(trial)]);
    const failure = error && reasonOf(REFUSAL.test(reasonOf(error)) ? error : (clientError ?? error));
    const close = (): Promise<void> => settledSoon(() => store.close()).then(closeClient);
    return { store, failure, isRefused: REFUSAL.test(failure ?? ''), close };
  } catch (error) {
    await closeClient();
    throw error;
  }
}

export function cannotUse({ label }: Location, reason: string): Failure {
  return new Failure(`Could not use ${label}: ${reason}.`);
}

async function connect(location: Location, cwd: string, mayCreate: boolean, onError: ErrorListener): Promise<Client> {
  try {
    switch (location.scheme) {
      case 'memory':
        return { makeStore: () => memoryStore(), close: () => {} };
      case 'redis':
        return await (await import('./redis.ts')).connectRedis(location, cwd, onError);
      case 'postgres':
        return (await import('./postgres.ts')).connectPostgres(location.url, cwd, onError);
      case 'sqlite':
        return (await import('./sqlite.ts')).connectSqlite(location.path, cwd, mayCreate);
    }
  } catch (error) {
    throw error instanceof Failure ? error : cannotUse(location, reasonOf(error as Error));
  }
}

function errorOfFirstCall(store: Store): Promise<Error | undefined> {
  const limiter = createLimiter({ name: 'headgate', limits: '1/s', store });
  return limiter.inspect('probe').then(
    () => undefined,
    (error) => error,
  );
}

function reasonOf(error: Error): string {
  if (error instanceof HeadgateError && error.cause instanceof Error) return reasonOf(error.cause);
  // A name with several addresses fails once for each, under an empty message.
  if (error instanceof AggregateError && error.errors.length > 0) return reasonOf(error.errors[0]);
  // All that a Cluster client may say of a node that is not there.
  if (error.message === 'Connection is closed.') return 'The connection was refused, or closed at once';
  return (error.message || String(error)).trim().replace(/\.$/, '');
}

/** A client of a frozen server may never finish closing, and one that never connected may refuse to. */
function settledSoon(close: () => Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const timer = afterMs(CLOSE_WITHIN_MS, resolve);
    const end = (): void => {
      cancelTimer(timer);
      resolve();
    };
    close().then(end, end);
  });
}

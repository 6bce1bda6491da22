// A proxy that sends each script to the server of its first key, and never says CROSSSLOT.

import { warnOnce } from '../../warn.ts';
import type { Connection } from './clients.ts';

/** If the proxy ignores tags, so many names all but certainly reach more than one server. */
const SAMPLE_COUNT = 24;
const COUNT_SCRIPT = "local count = redis.call('INCR', KEYS[2]) redis.call('PEXPIRE', KEYS[2], 60000) return count";
const PATIENT_CALLER = { isOver: false };

/** The same connection, for batches by shard. Once it has been answered, it checks the proxy on the side. */
export function throughShardedProxy(connection: Connection, shardPrefix: string): Connection {
  let isChecked = false;
  function check(): void {
    if (isChecked) return;
    isChecked = true;
    // It is not tried again: with one server down, that would add to every batch for the others.
    warnIfTagsAreIgnored(connection, shardPrefix).catch(() => {});
  }
  return {
    ...connection,
    isSharded: true,
    run(...call) {
      const reply = connection.run(...call);
      // The caller deals with a failure.
      if (!isChecked) reply.then(check, () => {});
      return reply;
    },
  };
}

/** Adds to one counter, by way of many first keys with its tag. On one server it reaches their number. */
async function warnIfTagsAreIgnored(connection: Connection, shardPrefix: string): Promise<void> {
  const randomName = (): string => `${shardPrefix}:check.${crypto.randomUUID()}`;
  const counter = randomName();
  const add = (): Promise<unknown> => connection.run('EVAL', COUNT_SCRIPT, [randomName(), counter], [], PATIENT_CALLER);
  const counts = await Promise.all(Array.from({ length: SAMPLE_COUNT }, add));
  if (Math.max(...(counts as number[])) >= SAMPLE_COUNT) return;
  warnOnce(
    'proxy ignores hash tags',
    'The proxy sends keys with one hash tag to different servers, so each server allows the whole limit. ' +
      'In twemproxy\'s pool, write hash_tag: "{}".',
  );
}

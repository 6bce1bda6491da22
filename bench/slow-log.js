// Script times, as Redis itself logs them.

/** For `startRedis`: it logs all but the shortest commands. */
export const SLOW_LOG_CONFIG = 'slowlog-log-slower-than 50\nslowlog-max-len 100000';

/** The times of the scripts that `work` has Redis run. `client` is an ioredis client. */
export async function scriptTimesMs(client, work) {
  await client.slowlog('RESET');
  await work();
  const entries = await client.slowlog('GET', -1);
  return entries.filter(([, , , [command]]) => /^eval/i.test(command)).map(([, , us]) => us / 1000);
}

export const longestScriptMs = async (client, work) =>
  (await scriptTimesMs(client, work)).reduce((longest, ms) => Math.max(longest, ms), 0);

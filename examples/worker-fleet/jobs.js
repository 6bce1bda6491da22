import { once } from 'node:events';

const JOBS_AT_ONCE = 4;

/** What the parent process tells a worker: `{ name, redisUrl, upstreamUrl, limit, perMs, jitterMs }`. */
export const settings = JSON.parse(process.argv[2]);

/** Sends jobs through `send`, as fast as it allows, until the parent ends this process or goes away. */
export async function workForEver(send) {
  process.once('disconnect', () => process.exit());
  // First requests load the HTTP client and connect. That delay is jitter too, so it is spent here.
  await Promise.all(Array.from({ length: JOBS_AT_ONCE }, () => fetch(`${settings.upstreamUrl}/health`)));
  process.send('ready');
  await once(process, 'message');

  async function work() {
    for (;;) {
      const response = await send(`${settings.upstreamUrl}/jobs`, { headers: { 'x-worker': settings.name } });
      await response.text();
    }
  }
  await Promise.all(Array.from({ length: JOBS_AT_ONCE }, work));
}

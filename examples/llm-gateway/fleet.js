import { fork } from 'node:child_process';
import { once } from 'node:events';
import { ALLOWANCE, createModel } from './model.js';

/** Starts the fake provider, and a gateway process on each of `ports`. Other options are `createModel`'s. */
export async function startFleet({ redisUrl, ports = [0, 0, 0], allowance = ALLOWANCE, batchHeadroom, ...options }) {
  const model = createModel({ allowance, ...options }).listen(0, '127.0.0.1');
  await once(model, 'listening');
  const settings = { redisUrl, modelUrl: `http://127.0.0.1:${model.address().port}`, allowance, batchHeadroom };
  const gateways = ports.map((port) =>
    fork(new URL('server.js', import.meta.url), [JSON.stringify({ ...settings, port, instances: ports.length })], {
      execArgv: [],
    }),
  );
  const exits = gateways.map((child) => once(child, 'exit'));
  async function stop() {
    for (const child of gateways) child.kill();
    await Promise.all(exits);
    model.close().closeAllConnections();
  }

  const listening = Promise.all(gateways.map(async (child) => (await once(child, 'message'))[0]));
  const urls = await Promise.race([listening, Promise.race(exits).then(() => undefined)]);
  if (urls) return { urls, model, stop };
  await stop();
  throw new Error(`A gateway ended before it listened. Is Redis at ${new URL(redisUrl).host}, and its port free?`);
}

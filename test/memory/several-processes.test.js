import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { memoryStore } from 'headgate';
import { expect, it } from 'vitest';

const APP = fileURLToPath(new URL('several-processes-app.js', import.meta.url));
const pm2 = (instance, instances) => ({ pm_id: '3', NODE_APP_INSTANCE: instance, instances });

it.concurrent.each([
  [1, 'default', 'cluster', {}],
  [1, 'older Node', 'cluster', {}],
  [1, 'memory', 'alone', pm2('0', '4')],
  [0, 'memory', 'cluster', pm2('0', '1')],
  [0, 'meant', 'cluster', {}],
  [0, 'Redis that is down', 'cluster', {}],
  [0, 'default', 'fork', {}],
  [0, 'older Node', 'fork', {}],
])('warns %i times: %s, %s, %o', async (count, store, child, env) => {
  const options = { env: { ...process.env, ...env }, timeout: 30_000 };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, [APP, store, child], options);
  expect(stdout.match(/9/g)).toHaveLength(2);
  const warnings = stderr.split('\n').filter((line) => line.startsWith('headgate:'));
  expect(warnings).toEqual(Array(count).fill(expect.stringMatching(/redisStore.*perProcess: true/)));
});

it('refuses a perProcess that is not a boolean', () => {
  expect(() => memoryStore({ perProcess: 'yes' })).toThrow(/perProcess/);
});

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Rolldown } from 'tsdown';
import { ROOT } from '../../scripts/setup/run.js';
import { freePort } from '../support/redis-server.js';
import { until } from '../support/until.js';
import { binary } from './binary.js';

const HERE = join(ROOT, 'test/runtimes');

/** Bundles the app as a Worker's build tool would, and gives it no network but the bridge. */
const workerd =
  (compatibilityDate) =>
  async ({ port, upstash }, scratch) => {
    const entry = join(scratch, 'entry.js');
    writeFileSync(
      entry,
      `import { createHandler } from ${JSON.stringify(join(HERE, 'app.js'))};
     export default { fetch: createHandler(${JSON.stringify(upstash)}) };`,
    );
    await Rolldown.build({
      input: entry,
      platform: 'browser',
      resolve: { conditionNames: ['workerd', 'worker', 'browser', 'import', 'default'] },
      output: { file: join(scratch, 'worker.js'), format: 'esm' },
    });
    const config = join(scratch, 'config.capnp');
    writeFileSync(
      config,
      `using Workerd = import "/workerd/workerd.capnp";
     const config :Workerd.Config = (
       services = [
         (name = "app", worker = (
           modules = [(name = "worker.js", esModule = embed "worker.js")],
           compatibilityDate = "${compatibilityDate}",
           globalOutbound = "bridge",
         )),
         (name = "bridge", external = (address = "${new URL(upstash.url).host}", http = ())),
       ],
       sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "app")],
     );`,
    );
    return [binary('@cloudflare', 'bin/workerd'), 'serve', config];
  };

const serve = (settings) => [join(HERE, 'serve.js'), JSON.stringify(settings)];

/** Each gives the command line that serves the app. */
export const RUNTIMES = {
  Bun: (settings) => [binary('@oven', 'bin/bun'), '--no-install', ...serve(settings)],
  Deno: (settings) => [binary('@deno', 'deno'), 'run', '--no-lock', '--allow-net=127.0.0.1', ...serve(settings)],
  'workerd 2024-01-01, with no Node API': workerd('2024-01-01'),
  'workerd 2026-12-01': workerd('2026-12-01'),
};

/** No runtime may call home. Next.js takes no arguments for its app, so that reads the bridge from here. */
export const environmentFor = ({ url, token }) => ({
  ...process.env,
  DENO_NO_UPDATE_CHECK: '1',
  DO_NOT_TRACK: '1',
  NEXT_IGNORE_INCORRECT_LOCKFILE: '1',
  NEXT_TELEMETRY_DISABLED: '1',
  NO_COLOR: '1',
  NODE_ENV: 'production',
  UPSTASH_REDIS_REST_TOKEN: token,
  UPSTASH_REDIS_REST_URL: url,
});

export async function startRuntime(commandOf, bridge) {
  const scratch = mkdtempSync(join(tmpdir(), 'headgate-runtime-'));
  const port = await freePort();
  const upstash = { url: bridge.url, token: bridge.token };
  const [command, ...args] = await commandOf({ port, upstash }, scratch);
  const env = { ...environmentFor(upstash), DENO_DIR: scratch };
  const child = spawn(command, args, { cwd: ROOT, env, stdio: ['ignore', 'pipe', 'pipe'] });

  const runtime = {
    url: `http://127.0.0.1:${port}`,
    output: '',
    async stop() {
      if (child.kill('SIGKILL')) await once(child, 'exit');
      rmSync(scratch, { recursive: true, force: true });
    },
  };
  for (const stream of [child.stdout, child.stderr]) {
    stream.on('data', (chunk) => {
      runtime.output += chunk;
    });
  }
  const answer = await until(`${command} serves`, () => child.exitCode !== null || fetch(runtime.url)).catch(() => {});
  if (answer instanceof Response) return runtime;
  await runtime.stop();
  throw new Error(`${command} did not start:\n${runtime.output}`);
}

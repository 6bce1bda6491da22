import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import './scripts/embed-lua.js';
import './scripts/embed-page.js';
import { ENTRIES } from './scripts/entries.js';
import { extendPath } from './scripts/setup/programs.js';
import { oldestPeers } from './test/peers/plugin.js';

extendPath();

/** What each `--mode` runs; `+` joins several. These are slow, or need more packages than `npm test` installs, or the npm registry. */
const TESTS_BY_MODE = {
  package: ['test/package/*.check.js'],
  next: ['test/runtimes/next.check.js'],
  runtimes: ['test/runtimes/runtimes.check.js'],
  clients: [
    'test/redis/{suite-*,node-down,faults,sentinel,connection,first-connection,closed-client,numbers-as-text,types}.check.js',
  ],
  examples: ['test/examples/*.check.js'],
  bursts: ['test/redis/{bursts,queue}.check.js'],
  postgres: ['test/postgres/*.check.js'],
  replay: ['test/replay/{page,nginx}.check.js'],
  twemproxy: ['test/redis/twemproxy.check.js'],
  command: ['test/cli/*.check.js'],
  proxies: ['test/service/*.check.js'],
  sqlite: ['test/sqlite/*.{test,check}.js'],
  peers: ['test/peers/*.check.js', 'test/http/adapters.test.js', 'test/telemetry/*.test.js'],
};

/** The names of the shared tests that a mode leaves out, and why. */
const LEFT_OUT_BY_MODE = {
  peers: [
    // Koa 2 leaves such a response open, so its place is rightly held until the client goes.
    '^Koa .*when the stream breaks',
  ],
};

export default defineConfig(({ mode }) => ({
  plugins: mode === 'peers' ? [oldestPeers()] : [],
  resolve: {
    // Tests get the source; their child processes get dist/, by the same names.
    alias: Object.entries(ENTRIES).map(([entry, source]) => ({
      find: new RegExp(`^${entry}$`),
      replacement: fileURLToPath(new URL(source, import.meta.url)),
    })),
  },
  test: {
    include: mode.split('+').flatMap((each) => TESTS_BY_MODE[each] ?? ['test/**/*.test.{js,ts}']),
    testNamePattern: LEFT_OUT_BY_MODE[mode] && `^(?!.*(${LEFT_OUT_BY_MODE[mode].join('|')}))`,
    setupFiles: mode === 'peers' ? ['test/peers/setup.js'] : [],
    maxWorkers: 2,
    execArgv: ['--expose-gc'],
    // These only catch a hang: no test measures speed.
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 20_000 } },
  },
}));

import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import './scripts/embed-lua.js';
import { ENTRIES } from './scripts/entries.js';
import { extendPath } from './scripts/setup/programs.js';

extendPath();

export default defineConfig(({ mode }) => ({
  resolve: {
    // Tests get the source; their child processes get dist/, by the same names.
    alias: Object.entries(ENTRIES).map(([entry, source]) => ({
      find: new RegExp(`^${entry}$`),
      replacement: fileURLToPath(new URL(source, import.meta.url)),
    })),
  },
  test: {
    // `npm run test:package` installs the package from scratch, which needs the npm registry.
    include: mode === 'package' ? ['test/package/*.check.js'] : ['test/**/*.test.{js,ts}'],
    maxWorkers: 2,
    execArgv: ['--expose-gc'],
    // These only catch a hang: no test measures speed.
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 20_000 } },
  },
}));

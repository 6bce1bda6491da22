import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import './scripts/embed-lua.js';
import { ENTRIES } from './scripts/entries.js';
import { extendPath } from './scripts/setup/programs.js';

extendPath();

export default defineConfig({
  resolve: {
    // Tests get the source; their child processes get dist/, by the same names.
    alias: Object.entries(ENTRIES).map(([entry, source]) => ({
      find: new RegExp(`^${entry}$`),
      replacement: fileURLToPath(new URL(source, import.meta.url)),
    })),
  },
  test: {
    include: ['test/**/*.test.{js,ts}'],
    maxWorkers: 2,
    execArgv: ['--expose-gc'],
    // These only catch a hang: no test measures speed.
    testTimeout: 60_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 20_000 } },
  },
});

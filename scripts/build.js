// Bundles every entry into dist/, as ES modules and as CommonJS, with declarations.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'tsdown';
import './embed-lua.js';
import { distName, ENTRIES } from './entries.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const dist = join(root, 'dist');

// Built aside and moved in file by file, so that a running test or example never finds dist/ empty.
const staging = mkdtempSync(`${dist}.`);
try {
  await build({
    config: false,
    cwd: root,
    entry: Object.fromEntries(
      Object.entries(ENTRIES)
        .filter(([, source]) => existsSync(join(root, source)))
        .map(([entry, source]) => [distName(entry), source]),
    ),
    outDir: staging,
    format: ['esm', 'cjs'],
    platform: 'neutral',
    target: 'es2022',
    dts: true,
    hash: false,
    // Nothing from node_modules is copied in: importing an undeclared package fails the build.
    deps: { neverBundle: [/^node:/], onlyBundle: [] },
    inputOptions: { optimization: { inlineConst: { mode: 'all' } } },
    report: false,
    logLevel: 'warn',
  });

  mkdirSync(dist, { recursive: true });
  const built = readdirSync(staging);
  for (const file of built) renameSync(join(staging, file), join(dist, file));
  for (const file of readdirSync(dist)) {
    if (!built.includes(file)) rmSync(join(dist, file), { recursive: true, force: true });
  }
} finally {
  rmSync(staging, { recursive: true, force: true });
}

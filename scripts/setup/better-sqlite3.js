import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ensurePackages } from './packages.js';
import { ROOT, run } from './run.js';

const FOLDER = 'test/sqlite/client';
const PACKAGE = join(ROOT, FOLDER, 'node_modules/better-sqlite3');

const markOf = (build) => join(PACKAGE, `.${build}-for-abi-${process.versions.modules}`);

/**
 * Installs better-sqlite3 and its native part, which is compiled if it cannot be downloaded. Optimising that takes
 * minutes, so a `'quick'` build does without; the benchmark asks for an `'optimised'` one.
 */
export function ensureBetterSqlite(build) {
  ensurePackages(FOLDER);
  if (existsSync(markOf(build)) || existsSync(markOf('optimised'))) return;
  console.log(`Building better-sqlite3 (${build})`);
  rmSync(markOf('quick'), { force: true });
  const flags = build === 'quick' ? { CFLAGS: '-O0', CXXFLAGS: '-O0' } : {};
  run('npm', ['rebuild', 'better-sqlite3', '--loglevel=error'], {
    cwd: join(ROOT, FOLDER),
    env: { ...process.env, JOBS: 'max', ...flags },
    shell: process.platform === 'win32',
  });
  writeFileSync(markOf(build), '');
}

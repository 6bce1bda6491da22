// What lets each npm script work on a fresh clone. Nothing in this folder may import an npm package.
import { ensureBetterSqlite } from './better-sqlite3.js';
import { ensurePackages } from './packages.js';
import { ensureProgram } from './programs.js';
import { run } from './run.js';

export { ensureCondaPackage } from './programs.js';
export { ROOT, run } from './run.js';

/**
 * Installs whatever is missing, then builds dist/; on failure it says why and ends the process.
 * Load npm packages only afterwards, with `await import()` or in a child process.
 */
export function setUp({ programs = [], packageFolders = [], betterSqlite } = {}) {
  try {
    const [major, minor] = process.versions.node.split('.').map(Number);
    if (major < 20 || (major === 20 && minor < 19)) {
      throw new Error(`headgate needs Node 20.19 or later, but this is ${process.version}.`);
    }
    for (const folder of ['.', ...packageFolders]) ensurePackages(folder);
    if (betterSqlite) ensureBetterSqlite(betterSqlite);
    for (const program of programs) ensureProgram(program);
    run(process.execPath, ['scripts/build.js']);
  } catch (error) {
    console.error(error.message);
    process.exit(1);
  }
}

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, run } from './run.js';

const readJson = (path) => (existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : undefined);

/** Whether every package in the folder's lock file is installed, at the locked version. */
export function packagesAreCurrent(folder) {
  return Object.entries(readJson(join(folder, 'package-lock.json')).packages).every(([path, locked]) => {
    if (path === '') return true;
    const installed = readJson(join(folder, path, 'package.json'));
    // Optional packages are mostly other platforms' binaries.
    if (!installed) return Boolean(locked.optional || locked.devOptional);
    return installed.version.replace(/^v/, '') === locked.version;
  });
}

/** Installs the npm packages of a folder of the repository, if any is missing or stale. */
export function ensurePackages(relativeFolder = '.') {
  const folder = join(ROOT, relativeFolder);
  if (packagesAreCurrent(folder)) return;
  console.log(`Installing the npm packages of ${join(relativeFolder, 'package.json')}`);
  const flags = ['--include=dev', '--no-save', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  // On Windows npm is a batch file, which only a shell can start.
  run('npm', ['install', ...flags], { cwd: folder, shell: process.platform === 'win32' });
}

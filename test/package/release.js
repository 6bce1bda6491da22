// The first release, built from git history, for whatever must work beside it or be compared with it.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { distName } from '../../scripts/entries.js';
import { ROOT, run } from '../../scripts/setup/run.js';

export const RELEASE = '92e5d5c';
const COMMIT = '92e5d5c08af67b8439119bd4f411af253cb73806';
// Inside the repository, so that the release finds its build tools and dependencies in our node_modules.
const FOLDER = join(ROOT, '.servers', 'releases', RELEASE);

function checkHistory() {
  if (spawnSync('git', ['cat-file', '-e', `${COMMIT}^{commit}`], { cwd: ROOT }).status === 0) return;
  const advice = 'Work in a full git clone; in a shallow one, run `git fetch --unshallow`.';
  throw new Error(`Release ${RELEASE} is built from git history, but git cannot find that commit. ${advice}`);
}

/** Builds the release with its own build script, once. Returns its dist folder. */
export function buildRelease() {
  const dist = join(FOLDER, 'dist');
  if (existsSync(dist)) return dist;
  checkHistory();
  mkdirSync(dirname(FOLDER), { recursive: true });
  // Built aside, so that an interrupted build is never taken for a finished one.
  const staging = mkdtempSync(`${FOLDER}.`);
  try {
    const archive = join(staging, 'source.tar');
    const inputs = ['src', 'scripts', 'package.json', 'package-lock.json', 'tsconfig.json'];
    run('git', ['archive', '--output', archive, COMMIT, ...inputs]);
    run('tar', ['-xf', archive], { cwd: staging });
    run(process.execPath, ['scripts/build.js'], { cwd: staging });
    if (!existsSync(dist)) renameSync(staging, FOLDER);
  } finally {
    rmSync(staging, { recursive: true, force: true });
  }
  return dist;
}

/** Imports one of the release's entries, such as `headgate/redis`. */
export const importRelease = (entry) => import(pathToFileURL(join(buildRelease(), `${distName(entry)}.js`)).href);

// Finds or installs the servers and tools that tests and benchmarks run. It needs no root and starts no service.
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { ROOT, run } from './run.js';

const isOpenToAll = (path) => (statSync(path).mode & 1) === 1 && (dirname(path) === path || isOpenToAll(dirname(path)));

/** PostgreSQL refuses to run as root, so root installs it where another user can reach it. */
export const HOME =
  process.getuid?.() === 0 && !isOpenToAll(ROOT) ? '/var/cache/headgate-servers' : join(ROOT, '.servers');
const BIN = join(HOME, 'bin');

// A program's package has the program's name, unless it is listed here.
const APT_PACKAGES = {
  'redis-server': ['redis-server', 'redis-tools'],
  luacheck: ['lua-check'],
  postgres: ['postgresql'],
};
const CONDA_PACKAGES = { postgres: 'postgresql', python3: 'python' };
const HOMEBREW_FORMULAS = { 'redis-server': 'redis', postgres: 'postgresql' };
const NOT_ON_CONDA_FORGE = ['luacheck', 'nutcracker', 'chromium'];
/** Debian lacks Traefik, and its Caddy is older than the example's config. */
const NOT_FROM_APT = ['caddy', 'traefik'];
/** Programs that come with another one. */
const COMPANIONS = { 'redis-server': ['redis-cli'], postgres: ['initdb'] };

const pathFolders = () => (process.env.PATH ?? '').split(delimiter);
const findIn = (folders, program) => folders.map((folder) => join(folder, program)).find(existsSync);
const isOnPath = (program) => findIn(pathFolders(), program) !== undefined;
const findConda = () => ['micromamba', 'mamba', 'conda'].find(isOnPath);
const aptPackagesOf = (program) => APT_PACKAGES[program] ?? [program];
const condaPackageOf = (program) => CONDA_PACKAGES[program] ?? program;
const homebrewFormulaOf = (program) => HOMEBREW_FORMULAS[program] ?? program;
const isOnCondaForge = (program) => !NOT_ON_CONDA_FORGE.includes(program);
const isFromApt = (program) => !NOT_FROM_APT.includes(program);
const shellQuote = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** Where Debian keeps PostgreSQL's programs under `root`, newest first. */
function postgresFolders(root) {
  const versions = join(root, 'usr/lib/postgresql');
  const names = existsSync(versions) ? readdirSync(versions).sort((a, b) => b - a) : [];
  return names.map((version) => join(versions, version, 'bin'));
}

/** Lets this process and its children find what was installed here, and servers that users' paths often leave out. */
export function extendPath() {
  process.env.PATH = [...new Set([...pathFolders(), BIN, '/usr/sbin', ...postgresFolders('/')])].join(delimiter);
}

/** Puts a program and its companions on the path. `exec` keeps the process id, which fault tests send signals to. */
function expose(program, folders, setUpLines = []) {
  mkdirSync(BIN, { recursive: true });
  for (const name of [program, ...(COMPANIONS[program] ?? [])]) {
    const file = findIn(folders, name);
    if (!file) continue;
    const lines = ['#!/bin/sh', ...setUpLines, `exec ${shellQuote(file)} "$@"`];
    writeFileSync(join(BIN, name), `${lines.join('\n')}\n`, { mode: 0o755 });
  }
}

/** Installs a conda-forge package such as `redis-server=6.2` in a folder of its own, once. Returns its bin folder. */
export function ensureCondaPackage(spec) {
  const prefix = join(HOME, 'conda', spec.replace(/[^\w.-]+/g, '-'));
  const finished = join(prefix, '.finished');
  if (!existsSync(finished)) {
    const conda = findConda();
    if (!conda) throw new Error(`${spec} comes from conda-forge: put micromamba, mamba or conda on the PATH.`);
    rmSync(prefix, { recursive: true, force: true });
    run(conda, ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', spec]);
    writeFileSync(finished, '');
  }
  return join(prefix, 'bin');
}

/** Lets an unpacked Lua program find its interpreter and modules. `;;` keeps those that the machine already has. */
function luaSetUpLines(tree, libraryFolders) {
  const sources = ['?.lua', '?/init.lua'].map((pattern) => join(tree, 'usr/share/lua/5.1', pattern));
  const binaries = libraryFolders.map((folder) => join(folder, 'lua/5.1/?.so'));
  return [
    `export PATH=${shellQuote(join(tree, 'usr/bin'))}:"$PATH"`,
    `export LUA_PATH=${shellQuote(`${sources.join(';')};;`)}`,
    `export LUA_CPATH=${shellQuote(`${binaries.join(';')};;`)}`,
  ];
}

/** Unpacks the package and the libraries it lacks. A real install would start it as a service on a public port. */
function unpackFromApt(program) {
  const [lists, archives, tree] = ['lists', `archives-${program}`, 'tree'].map((name) => join(HOME, 'apt', name));
  rmSync(archives, { recursive: true, force: true });
  for (const folder of [lists, archives]) mkdirSync(join(folder, 'partial'), { recursive: true });
  const settings = [
    `Dir::State::lists=${lists}`,
    `Dir::Cache=${join(HOME, 'apt')}`,
    `Dir::Cache::archives=${archives}`,
    'Debug::NoLocking=true',
  ];
  const apt = (...args) => run('apt-get', ['-qq', ...settings.flatMap((setting) => ['-o', setting]), ...args]);
  apt('update');
  apt('install', '--download-only', '--reinstall', '--no-install-recommends', ...aptPackagesOf(program));
  for (const file of readdirSync(archives)) {
    if (file.endsWith('.deb')) run('dpkg-deb', ['--extract', join(archives, file), tree]);
  }
  const libraryFolders = readdirSync(tree, { recursive: true })
    .filter((path) => /^(usr\/)?lib(\/[^/]+-linux-[^/]+(\/pulseaudio)?)?$/.test(path))
    .map((path) => join(tree, path));
  const setUpLines = [
    ...(libraryFolders.length > 0 ? [`export LD_LIBRARY_PATH=${shellQuote(libraryFolders.join(':'))}`] : []),
    ...(program === 'luacheck' ? luaSetUpLines(tree, libraryFolders) : []),
  ];
  // Chromium's file in usr/bin is a script that works only where the package is really installed.
  const folders = ['usr/lib/chromium', 'usr/bin', 'usr/sbin'].map((folder) => join(tree, folder));
  expose(program, [...folders, ...postgresFolders(tree)], setUpLines);
}

const INSTALLERS = [
  { name: 'apt', canInstall: (program) => isFromApt(program) && isOnPath('apt-get'), install: unpackFromApt },
  {
    name: 'conda-forge',
    canInstall: (program) => isOnCondaForge(program) && findConda(),
    install: (program) => expose(program, [ensureCondaPackage(condaPackageOf(program))]),
  },
  {
    name: 'Homebrew',
    canInstall: () => isOnPath('brew'),
    install: (program) => run('brew', ['install', homebrewFormulaOf(program)]),
  },
];

/** Makes sure that a program such as `redis-server` or `luacheck` is on the path, or throws saying how to get it. */
export function ensureProgram(program) {
  extendPath();
  for (const installer of INSTALLERS) {
    if (isOnPath(program) || !installer.canInstall(program)) continue;
    console.log(`Installing ${program} with ${installer.name}`);
    try {
      installer.install(program);
    } catch (error) {
      console.error(error.message);
    }
  }
  if (isOnPath(program)) return;
  const commands = [
    ...(isFromApt(program) ? [`sudo apt-get install ${aptPackagesOf(program).join(' ')}`] : []),
    `brew install ${homebrewFormulaOf(program)}`,
    ...(isOnCondaForge(program) ? [`conda install -c conda-forge ${condaPackageOf(program)}`] : []),
  ];
  const problem = `${program} is not on the PATH and could not be installed. Install it with one of these, then try again:`;
  throw new Error([problem, ...commands].join('\n  '));
}

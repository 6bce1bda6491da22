// Runs luacheck on each script as Redis gets it, and on each file with only what it includes.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CONSTANTS, LUA_FOLDER, linesOf } from './lua/assemble.js';
import { ensureProgram } from './setup/programs.js';

const REDIS_GLOBALS = ['redis', 'struct', 'cjson', 'cmsgpack', 'KEYS', 'ARGV'];
const SCRIPTS = ['main', 'scan'];
const UNDEFINED_VARIABLE = '113';

function warningsOn(folder, name) {
  const lines = linesOf(name);
  const file = join(folder, 'script.lua');
  writeFileSync(file, lines.map(({ text }) => text).join('\n'));
  const options = ['--std', 'lua51', '--formatter', 'plain', '--codes', '--max-line-length', '120', '--no-config'];
  // A file by itself has functions that only others use.
  if (!SCRIPTS.includes(name)) options.push('--only', UNDEFINED_VARIABLE);
  const globals = ['--read-globals', ...REDIS_GLOBALS, ...CONSTANTS.keys()];
  const { stdout, stderr, status } = spawnSync('luacheck', [file, ...options, ...globals], { encoding: 'utf8' });
  const found = [...stdout.matchAll(/script\.lua:(\d+):\d+: (.*)/g)].map(([, number, message]) => ({
    ...lines[number - 1],
    message,
  }));
  if (status !== 0 && found.length === 0) throw new Error(`luacheck failed: ${stdout}${stderr}`);
  return found
    .filter((warning) => name === 'main' || warning.name === name)
    .map((warning) => `${warning.name}.lua:${warning.number}: ${warning.message}`);
}

ensureProgram('luacheck');
const folder = mkdtempSync(join(tmpdir(), 'headgate-lua-'));
const names = readdirSync(LUA_FOLDER, { recursive: true }).flatMap((file) => /^(.*)\.lua$/.exec(file)?.[1] ?? []);
const warnings = new Set(names.flatMap((name) => warningsOn(folder, name)));
rmSync(folder, { recursive: true });
console.log([...warnings, `luacheck: ${names.length} files, ${warnings.size} warnings.`].join('\n'));
if (warnings.size > 0) process.exitCode = 1;

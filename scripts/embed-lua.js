// Joins the Lua files into the one script that Redis runs, and writes it as a TypeScript module.
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';

const luaFolder = new URL('../src/stores/redis/lua/', import.meta.url);
const target = new URL('../src/stores/redis/script.generated.ts', import.meta.url);

// Files are numbered, because a Lua local is visible only below its definition.
function linesIn(folder) {
  return readdirSync(folder)
    .sort()
    .flatMap((name) =>
      name.endsWith('.lua')
        ? readFileSync(new URL(name, folder), 'utf8').split('\n')
        : ['local function makeGeneral()', ...linesIn(new URL(`${name}/`, folder)), 'end'],
    );
}

const lines = linesIn(luaFolder)
  .map((line) => line.trim())
  .filter((line) => line !== '' && !line.startsWith('--'));

// Lua 5.1 has no constants: a name would cost a look-up at each use, and a function may close over only 60.
const CONSTANT = /^local ([A-Z_]+) = (-?\d+)$/;
const constants = new Map(lines.map((line) => CONSTANT.exec(line)?.slice(1)).filter(Boolean));
const source = lines
  .filter((line) => !CONSTANT.test(line))
  .join('\n')
  .replace(/'[^'\n]*'|\b[A-Z_]+\b/g, (word) => constants.get(word) ?? word);

const module = `// Written by scripts/embed-lua.js from the files in lua/.
export const SCRIPT: string = ${JSON.stringify(source)};
export const SCRIPT_SHA: string = '${createHash('sha1').update(source).digest('hex')}';
`;
if (!existsSync(target) || readFileSync(target, 'utf8') !== module) writeFileSync(target, module);

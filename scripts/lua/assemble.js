// Joins the Lua files into the one script that Redis runs.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../setup/run.js';
import { readConstants } from './constants.js';

export const LUA_FOLDER = join(ROOT, 'src/stores/redis/lua');
export const CONSTANTS = readConstants(join(LUA_FOLDER, 'constants.ts'));

const INCLUDE = /^(\s*)--@include (\S+)$/;
const LOCAL_CONSTANT = /^local ([A-Z][A-Z\d_]*) = (-?\d+|'[^']*')$/;

/**
 * A file's lines, each with where it is from. `--@include name` stands for that file's lines, unless what it
 * defines is visible there already. One that is indented is in a block, and so is visible to nothing after that.
 */
export function linesOf(name, included = new Set()) {
  if (included.has(name)) return [];
  included.add(name);
  return readFileSync(join(LUA_FOLDER, `${name}.lua`), 'utf8')
    .split('\n')
    .flatMap((text, index) => {
      const [, indent, other] = INCLUDE.exec(text) ?? [];
      return other ? linesOf(other, indent ? new Set(included) : included) : [{ name, number: index + 1, text }];
    });
}

/** Lua 5.1 has no constants: a name would cost a look-up at each use, so each gives way to its value. */
export function sourceOf(lines) {
  const constants = new Map(CONSTANTS);
  const code = [];
  for (const { name: file, text } of lines) {
    const [, name, value] = LOCAL_CONSTANT.exec(text) ?? [];
    if ((constants.get(name) ?? value) !== value) throw new Error(`${file}.lua gives ${name} a second value.`);
    if (name) constants.set(name, value);
    else if (!/^\s*(--|$)/.test(text)) code.push(text.trim());
  }
  return code.join('\n').replace(/'[^'\n]*'|\b[A-Z][A-Z\d_]*\b/g, (word) => constants.get(word) ?? word);
}

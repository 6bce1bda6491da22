// Loads the constants that the Lua takes from the TypeScript. Node 20 cannot run TypeScript itself.
import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import ts from 'typescript';

const loaded = new Map();

function load(file) {
  if (!loaded.has(file)) {
    const compilerOptions = { module: 'commonjs', target: 'es2022' };
    const { outputText } = ts.transpileModule(readFileSync(file, 'utf8'), { compilerOptions });
    loaded.set(file, {});
    new Function('exports', 'require', outputText)(loaded.get(file), (path) => load(resolve(dirname(file), path)));
  }
  return loaded.get(file);
}

function literalOf(value) {
  if (Array.isArray(value)) return `({ ${value.map((item) => `[${literalOf(item)}] = true`).join(', ')} })`;
  if (typeof value === 'number') return value < 0 ? `(${value})` : `${value}`;
  return `'${value.replace(/[^ -~]|['\\]/g, (byte) => `\\${String(byte.charCodeAt(0)).padStart(3, '0')}`)}'`;
}

/** By name, each constant of the file as Lua source. */
export function readConstants(file) {
  return new Map(Object.entries(load(file).CONSTANTS).map(([name, value]) => [name, literalOf(value)]));
}

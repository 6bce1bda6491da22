import { readFileSync } from 'node:fs';
import ts from 'typescript';
import { parseMarkdown } from '../../scripts/docs/markdown.js';

const AsyncFunction = (async () => {}).constructor;

export const samplesOf = (page) => parseMarkdown(readFileSync(page, 'utf8')).blocks.map(({ code }) => code);

export function sampleWith(page, text) {
  const samples = samplesOf(page).filter((code) => code.includes(text));
  if (samples.length !== 1) throw new Error(`${samples.length} samples of ${page} hold '${text}'.`);
  return samples[0];
}

/**
 * Runs a sample as it is printed, and gives its exports. `modules` stand in for what it imports, and `globals` are what
 * it declares.
 */
export async function runSample(code, { modules = {}, globals = {} } = {}) {
  const script = ts.transpile(code, { module: ts.ModuleKind.CommonJS, target: ts.ScriptTarget.ES2022 });
  const loaded = {};
  for (const [, name] of script.matchAll(/require\("(.+?)"\)/g)) {
    loaded[name] = { __esModule: true, ...(modules[name] ?? (await import(name))) };
  }
  const scope = { ...globals, exports: {}, require: (name) => loaded[name] };
  await new AsyncFunction(...Object.keys(scope), script)(...Object.values(scope));
  return scope.exports;
}

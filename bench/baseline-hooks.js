// Module hooks under which `headgate` and its entries are another build's.
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { distName, ENTRIES } from '../scripts/entries.js';

export function resolve(specifier, context, nextResolve) {
  if (!Object.hasOwn(ENTRIES, specifier)) return nextResolve(specifier, context);
  return nextResolve(pathToFileURL(join(process.env.BENCH_BASELINE, `${distName(specifier)}.js`)).href, context);
}

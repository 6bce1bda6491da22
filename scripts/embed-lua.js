// Writes the scripts that Redis runs as a TypeScript module.
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { linesOf, sourceOf } from './lua/assemble.js';

const target = new URL('../src/stores/redis/script.generated.ts', import.meta.url);
const source = sourceOf(linesOf('main'));
const module = `// Written by scripts/embed-lua.js from the files in lua/.
export const SCRIPT: string = ${JSON.stringify(source)};
export const SCRIPT_SHA: string = '${createHash('sha1').update(source).digest('hex')}';
export const SCAN_SCRIPT: string = ${JSON.stringify(sourceOf(linesOf('scan')))};
`;
if (!existsSync(target) || readFileSync(target, 'utf8') !== module) writeFileSync(target, module);

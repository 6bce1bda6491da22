// Writes the script and style of replay's report as a TypeScript module, with uPlot and its licence in them.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const FOLDER = new URL('../src/cli/replay/page/', import.meta.url);
const ours = (file) => readFileSync(new URL(file, FOLDER), 'utf8');
const uplots = (file) => readFileSync(createRequire(import.meta.url).resolve(`uplot/${file}`), 'utf8');

/** A browser reads CRLF as LF, so a script with one would not match its hash. */
const joined = (...parts) => JSON.stringify(parts.join('\n').replaceAll('\r', ''));

const script = joined(`/*! uPlot\n${uplots('LICENSE')}*/`, uplots('dist/uPlot.iife.min.js'), ours('browser.js'));
if (/<\/script|<!--/i.test(script)) throw new Error("The report's script holds text that would end its element.");

const target = new URL('assets.generated.ts', FOLDER);
const module = `// Written by scripts/embed-page.js from uPlot, browser.js and page.css.
export const SCRIPT: string = ${script};
export const STYLE: string = ${joined(uplots('dist/uPlot.min.css'), ours('page.css'))};
`;
if (!existsSync(target) || readFileSync(target, 'utf8') !== module) writeFileSync(target, module);

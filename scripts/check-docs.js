// `npm run check:docs`: compiles the docs' code samples against the source, follows their relative links, and finds
// public names with no doc comment.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { missingComments } from './docs/comments.js';
import { brokenLinks } from './docs/links.js';
import { sampleErrors } from './docs/samples.js';
import { ENTRIES } from './entries.js';
import { ROOT } from './setup/run.js';
import './embed-lua.js';

const markdownIn = (folder) =>
  readdirSync(join(ROOT, folder), { recursive: true })
    .filter((file) => file.endsWith('.md'))
    .map((file) => join(folder, file));

const named = process.argv.slice(2);
const paths = named.length > 0 ? named : ['README.md', ...markdownIn('docs'), ...markdownIn('examples')];
const pages = paths.map((path) => ({ path, text: readFileSync(join(ROOT, path), 'utf8') }));

const problems = [...pages.flatMap(brokenLinks), ...sampleErrors(pages)];
if (named.length === 0) problems.push(...missingComments(Object.values(ENTRIES)));
console.log([...problems, `${pages.length} pages, ${problems.length} problems.`].join('\n'));
process.exitCode = problems.length > 0 ? 1 : 0;

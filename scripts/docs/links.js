import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ROOT } from '../setup/run.js';
import { parseMarkdown } from './markdown.js';

const LINK = /\]\(([^)\s]+)|(?:src|srcset|href)="([^"]+)"|^\[[^\]^]+\]:\s*(\S+)/g;

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(text) {
  const anchors = new Set();
  for (const { content } of parseMarkdown(text).prose) {
    const heading = /^#+\s+(.*)/.exec(content)?.[1];
    if (!heading) continue;
    const slug = heading
      .trim()
      .toLowerCase()
      .replace(/\]\([^)]*\)|[^\p{L}\p{N} _-]/gu, '')
      .replaceAll(' ', '-');
    let anchor = slug;
    for (let repeat = 1; anchors.has(anchor); repeat++) anchor = `${slug}-${repeat}`;
    anchors.add(anchor);
  }
  return anchors;
}

function resolves(link, page) {
  const [file, anchor] = link.split('#').map(decodeURIComponent);
  if (!file) return anchorsOf(page.text).has(anchor);
  const target = join(ROOT, dirname(page.path), file);
  if (!existsSync(target)) return false;
  return !anchor || !file.endsWith('.md') || anchorsOf(readFileSync(target, 'utf8')).has(anchor);
}

/** A message for each relative link of the page `{ path, text }` that leads to no file or heading. */
export function brokenLinks(page) {
  return parseMarkdown(page.text).prose.flatMap(({ line, content }) =>
    [...content.replace(/`[^`]*`/g, '').matchAll(LINK)]
      .map((match) => match[1] ?? match[2] ?? match[3])
      .filter((link) => !/^[a-z]+:/.test(link) && !resolves(link, page))
      .map((link) => `${page.path}:${line}: ${link} leads nowhere.`),
  );
}

import { HEADER_NAME } from '../../http/core/header-name.ts';
import { describe } from '../../limits/check.ts';
import { hasParam } from '../matching/path-pattern.ts';
import { type Match, NAMED_SOURCES, PLAIN_SOURCES, type Source } from '../types.ts';
import type { Mistakes } from './mistakes.ts';
import { nearest } from './nearest.ts';
import type { Tree } from './tree.ts';
import { readText } from './values.ts';

export const ADDRESS: Source = { kind: 'address', name: '', text: 'address' };

const KINDS: readonly string[] = [...PLAIN_SOURCES, ...NAMED_SOURCES];
const CHOICES = [...PLAIN_SOURCES, ...NAMED_SOURCES.map((kind) => `${kind}:NAME`)].join(', ');

/** `field` is `key` or `tier`. A `param` must be in one of the rule's matches, which are unknown if they have a mistake. */
export function readSource(
  tree: Tree,
  field: string,
  matches: readonly Match[] | undefined,
  mistakes: Mistakes,
): Source | undefined {
  const text = textOf(tree, field, mistakes);
  if (text === undefined) return undefined;
  const fail = (advice: string) => mistakes.add(tree, `${field} cannot be ${describe(text)}. ${advice}`);
  const [word, ...rest] = text.split(':');
  const kind = word.trim().toLowerCase() as Source['kind'];
  const written = rest.join(':').trim();
  if (!KINDS.includes(kind)) {
    const meant = nearest(kind, KINDS);
    return fail(
      meant ? `Did you mean ${meant}${written && `:${written}`}?` : `Write one of ${CHOICES}, or a list in [ ].`,
    );
  }
  if ((PLAIN_SOURCES as readonly string[]).includes(kind)) {
    return rest.length === 0 ? { kind, name: '', text: kind } : fail(`Write ${kind} alone.`);
  }
  if (!(kind === 'header' ? HEADER_NAME : /^[^\s,]+$/).test(written)) {
    return fail(`Write ${kind}:NAME with one name, or a list of sources in [ ].`);
  }
  const isIn = ({ paths }: Match) => paths?.patterns.some((pattern) => hasParam(pattern, written));
  if (kind === 'param' && matches?.some(isIn) === false) {
    return fail(`No path of this rule has that segment. Write one such as match: { path: /users/:${written} }.`);
  }
  const name = kind === 'header' ? written.toLowerCase() : written;
  return { kind, name, text: `${kind}:${name}` };
}

/** With a space after its colon, `header: x-api-key` is a field to YAML. */
function textOf(tree: Tree, field: string, mistakes: Mistakes): string | undefined {
  if (tree.kind !== 'fields' || tree.fields.length !== 1) return readText(tree, field, 'header:x-api-key', mistakes);
  const [{ name, value }] = tree.fields;
  const text = readText(value, `${field}'s name`, 'x-api-key', mistakes);
  return text === undefined ? undefined : `${name}:${text}`;
}

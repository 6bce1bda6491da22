import { HEADER_NAME } from '../../http/core/header-name.ts';
import { describe } from '../../limits/check.ts';
import { parseRange, type Range, RangeSet } from '../../limits/ranges.ts';
import { GlobSet } from '../matching/glob.ts';
import { PathSet } from '../matching/path-pattern.ts';
import { bareHost } from '../matching/request.ts';
import type { Match } from '../types.ts';
import type { Mistakes } from './mistakes.ts';
import { nearest } from './nearest.ts';
import { readPathPattern } from './path.ts';
import { isBlank, type Tree } from './tree.ts';
import { hintsFor, itemsOf, readEach, readFields, readText, shown } from './values.ts';

export const MATCH_FIELDS = ['method', 'path', 'host', 'address', 'header', 'not'] as const;

/** The common ones first, since of two that are as near to a misspelling the first is offered. */
export const METHODS = (
  'GET POST PUT PATCH DELETE HEAD OPTIONS CONNECT TRACE QUERY PURGE ACL BIND CHECKOUT COPY LINK LOCK M-SEARCH MERGE ' +
  'MKACTIVITY MKCALENDAR MKCOL MOVE NOTIFY PROPFIND PROPPATCH REBIND REPORT SEARCH SOURCE SUBSCRIBE UNBIND UNLINK ' +
  'UNLOCK UNSUBSCRIBE'
).split(' ');

const HOST = /^(?:[\w*.-]+|\[[\da-f:.]+\])$/i;
const NONE: readonly never[] = [];

const HINTS = hintsFor(
  [
    ['query', 'cookie', 'param', 'value'],
    `Only a key or a tier can read that. A match has ${MATCH_FIELDS.join(', ')}.`,
  ],
  [['limits', 'key', 'tier', 'tiers', 'cost', 'count', 'blockFor', 'shadow'], 'It belongs to a rule, beside match.'],
  [['match'], 'Write the conditions here directly, as in path: /health.'],
);

export const EVERY_REQUEST: Match = {
  line: undefined,
  methods: undefined,
  paths: undefined,
  hosts: undefined,
  addresses: undefined,
  headers: NONE,
  not: NONE,
};

/** `name` is the field that holds it. Only a rule's `match` may have no conditions. */
export function readMatch(tree: Tree, name: string, mistakes: Mistakes): Match | undefined {
  if (tree.kind !== 'fields' || (tree.fields.length === 0 && name !== 'match')) {
    const problem =
      tree.kind === 'fields' ? 'none, which would be every request' : isBlank(tree) ? 'none' : shown(tree);
    return mistakes.add(tree, `${name} takes conditions, but has ${problem}. Write ${exampleFor(tree)}.`);
  }
  const { method, path, host, address, header, not } = readFields(
    tree.fields,
    'A match',
    MATCH_FIELDS,
    mistakes,
    HINTS,
  );
  return {
    line: tree.line,
    methods: method && readMethods(method, mistakes),
    paths: path && new PathSet(readEach(path, 'path', mistakes, (item) => readPathPattern(item, mistakes))),
    hosts: host && new GlobSet(readEach(host, 'host', mistakes, (item) => readHost(item, mistakes))),
    addresses: address && readRanges(address, mistakes),
    headers: header ? readHeaders(header, mistakes) : NONE,
    not: not ? readEach(not, 'not', mistakes, (item) => readMatch(item, 'not', mistakes)) : NONE,
  };
}

function exampleFor(tree: Tree): string {
  const text = tree.kind === 'scalar' && typeof tree.value === 'string' ? tree.value : '';
  if (parseRange(text)) return `{ address: ${describe(text)} }`;
  return text.startsWith('/') ? `{ path: ${describe(text)} }` : 'some, such as { method: POST, path: /login }';
}

function readMethods(tree: Tree, mistakes: Mistakes): Set<string> {
  const methods = new Set(readEach(tree, 'method', mistakes, (item) => readMethod(item, mistakes)));
  return methods.has('GET') ? methods.add('HEAD') : methods;
}

function readMethod(tree: Tree, mistakes: Mistakes): string | undefined {
  const text = readText(tree, 'method', 'POST', mistakes)?.trim();
  if (text === undefined || METHODS.includes(text.toUpperCase())) return text?.toUpperCase();
  const meant = /^(\*|all|any)$/i.test(text) ? undefined : nearest(text, METHODS);
  const advice = meant
    ? `Did you mean ${meant}?`
    : 'Write one or a list, such as [GET, POST], or for all leave it out.';
  return mistakes.add(tree, `method cannot be ${describe(text)}. ${advice}`);
}

function readHost(tree: Tree, mistakes: Mistakes): string | undefined {
  const text = readText(tree, 'host', 'api.example.com', mistakes)?.trim();
  if (text === undefined || HOST.test(text)) return text && bareHost(text);
  const advice = /[\x80-\uffff]/.test(text)
    ? 'Write it as clients send it, in its xn-- form.'
    : "Write a name with no scheme, port or path, such as api.example.com or '*.example.com'.";
  return mistakes.add(tree, `host cannot be ${describe(text)}. ${advice}`);
}

/** The list may be empty, since a program often writes it. */
function readRanges(tree: Tree, mistakes: Mistakes): RangeSet {
  const ranges: Range[] = [];
  for (const item of itemsOf(tree)) {
    const text = readText(item, 'address', "10.0.0.0/8, or in quotes '2001:db8::'", mistakes);
    if (text === undefined) continue;
    const range = parseRange(text);
    const advice = 'Write an IP address, a range such as 10.0.0.0/8 or 2001:db8::/32, or a list of them in [ ].';
    if (range === undefined) mistakes.add(item, `address cannot be ${describe(text)}. ${advice}`);
    else ranges.push(range);
  }
  return new RangeSet(ranges);
}

function readHeaders(tree: Tree, mistakes: Mistakes): Match['headers'] {
  if (tree.kind !== 'fields' || tree.fields.length === 0) {
    // What stands here may be a secret.
    mistakes.add(tree, "header takes values by name. Write header: { x-plan: free }, or '*' for any value.");
    return NONE;
  }
  return tree.fields.map((field) => {
    if (!HEADER_NAME.test(field.name)) {
      mistakes.add(field, `${describe(field.name)} cannot be a header's name. Write header: { x-plan: free }.`);
    }
    const readValue = (item: Tree) => readText(item, "A header's value", "free, or '*' for any", mistakes)?.trim();
    return [field.name.toLowerCase(), new GlobSet(readEach(field.value, "A header's value", mistakes, readValue))];
  });
}

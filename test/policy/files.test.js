// Files as people save them.
import { truncateSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { loadPolicy, parsePolicy } from 'headgate/policy';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { fold } from '../../src/policy/reading/fold.ts';
import { enforce, mistakesOf, SAMPLE, scratchFile } from './support.js';

/** All that a policy says, without its lines. */
const meaningOf = ({ current }) =>
  JSON.stringify(current, (name, value) => {
    if (name === 'line' || name === 'warnings') return undefined;
    if (name === 'addresses') return value?.ranges.map(({ first, last }) => `${first}-${last}`);
    return value instanceof Set ? [...value] : value;
  });

const YAML = `${SAMPLE}  - { name: café, match: { path: /café/* }, limits: 1/s }\n`;
const JSON_TEXT = `${JSON.stringify(parse(YAML), null, 2)}\n`;
const MEANING = meaningOf(parsePolicy(parse(YAML)));
const utf16 = (text) => Buffer.from(text, 'utf16le');

describe.each([
  ['YAML', YAML],
  ['JSON', JSON_TEXT],
])('%s', (_format, text) => {
  test.each(
    Object.entries({
      'as it is': text,
      'with a byte-order mark': `\ufeff${text}`,
      'with CRLF': text.replaceAll('\n', '\r\n'),
      'with CR': text.replaceAll('\n', '\r'),
      'as UTF-16 from PowerShell': utf16(`\ufeff${text.replaceAll('\n', '\r\n')}`),
      'as UTF-16 with no mark': utf16(text),
      'as big-endian UTF-16': utf16(`\ufeff${text}`).swap16(),
      'with no last line break': text.trimEnd(),
      'with # comments': `# One\n${text.replaceAll('\n', ' # "two\n\n')}`,
      'between document marks': `---\n${text}...\n`,
      'with no-break spaces': text.replace(/^ +|: /gm, (run) => run.replaceAll(' ', '\u00a0')),
    }),
  )('%s', (_how, content) => expect(meaningOf(loadPolicy(scratchFile(content)))).toBe(MEANING));

  test('in Latin-1 is refused where a value has a lost letter', () => {
    const line = text.split('\n').findIndex((each) => each.includes('é')) + 1;
    const path = scratchFile(Buffer.from(text, 'latin1'));
    expect(() => loadPolicy(path)).toThrow(`line ${line}: A character here is not UTF-8. Save the file as UTF-8.`);
  });
});

test.each(
  Object.entries({
    'on one line': JSON.stringify(parse(YAML)),
    'with tabs': JSON.stringify(parse(YAML), null, '\t'),
    'with escaped slashes and letters': JSON_TEXT.replaceAll('/', '\\/').replaceAll('é', '\\u00e9'),
    'with // comments': `// One\n${JSON_TEXT.replaceAll('\n', ' // it\'s "two\n')}`,
    'with /* comments */': JSON_TEXT.replaceAll('[', '/* a\n// b */ ['),
    'with trailing commas': JSON_TEXT.replace(/\n *[\]}]/g, ',$&'),
    'with $schema': JSON_TEXT.replace('{', '{ "$schema": "file:///policy.schema.json",'),
  }),
)('JSON %s', (_how, text) => expect(meaningOf(parsePolicy(text))).toBe(MEANING));

test('a comment may be in Latin-1, and a path may be a file URL', () => {
  const url = pathToFileURL(scratchFile(Buffer.from(`# Café\n${SAMPLE}`, 'latin1')));
  expect(meaningOf(loadPolicy(url))).toBe(meaningOf(parsePolicy(SAMPLE)));
});

test('a file is refused by name if it is too large, or is not text', () => {
  const path = scratchFile('');
  truncateSync(path, 10_000_001);
  expect(() => loadPolicy(path)).toThrow(`${path} cannot be read: it is too large`);
  expect(() => loadPolicy(scratchFile(`${SAMPLE}\0\0\0\0`))).toThrow(/headgate.yaml has a mistake:\n.*not text/);
});

test.each([
  ['name: 1.10, match: { header: { v: [007, true] } }', { name: '1.10', match: { header: { v: ['007', 'true'] } } }],
  ['match: { method: post }', { match: [{ method: ['POST'] }] }],
  ['match: { method: " POST ", host: "a " }, count: "all "', { match: { method: 'POST', host: 'a' } }],
  ['match: { path: [/*, /a/*/b] }', { match: { path: ['/*', '/a/*/b'] } }],
  ['key: { header: X-Key }', { key: ['header:x-key'] }],
  ['key: "Header: x-key"', { key: 'header:x-key' }],
  ['shadow: yes, cost: "2"', { shadow: true, cost: 2 }],
  ['cost: 10_000', { cost: 10_000 }],
  ['tier: 1, tiers: { 1: 2/s }', { tier: '1', tiers: { 1: '2/s' } }],
])('%s is read as meant', (fields, meant) => {
  const written = `{ rules: { <<: { name: a, limits: 1/s }, ${fields} } }`;
  const rules = [{ name: 'a', limits: '1/s', ...meant }];
  expect(meaningOf(parsePolicy(written))).toBe(meaningOf(parsePolicy({ rules })));
});

test('anchors, merges and a list whose items are commented out', () => {
  const { rules, label } = enforce(`
x-office: &office [10.0.0.0/8]
x-base: &base { limits: 1/s, key: global, match: { not: { address: *office } } }
deny:
  # - path: /
rules:
  - { key: method, <<: *base, name: a }
  - { <<: [*base], name: b }`);
  expect([rules('/'), rules('/', { address: '10.0.0.1' }), label('/')]).toEqual(['a b', '', 'GET']);
});

describe('a long list of addresses, which is read apart from the YAML parser,', () => {
  const LAYOUTS = {
    'a block list': (all) => `deny:\n  address:\n${all.map((each) => `    - ${each} # why\n`).join('\n')}`,
    'an item each': (all) => `deny:\n${all.map((each) => `- address: "${each}"\n`).join('')}`,
    'braces each': (all) => `deny:\n${all.map((each) => `  - { address: '${each}' }\n`).join('')}`,
    'a JSON list': (all) => JSON.stringify({ deny: { address: all } }, null, 2),
    'JSON items': (all) => JSON.stringify({ deny: all.map((address) => ({ address })) }, null, 2),
    'brackets each': (all) => `deny:\n${all.map((each) => `  - address: [${each}]\n`).join('')}`,
    'a list below each': (all) => `deny:\n${all.map((each) => `- address: # 1.1.1.1\n  - ${each}\n`).join('')}`,
    'JSON items with lists': (all) => JSON.stringify({ deny: all.map((each) => ({ address: [each] })) }, null, 2),
    'a mixture': (all) => `deny:\n${all.map((each, at) => `  - ${FORMS[at % FORMS.length](each)}\n`).join('')}`,
  };
  const FORMS = [
    (each) => `address: [ 192.0.2.7, "${each}", ]`,
    (each) => `address:  ${each} # [not-a-list`,
    (each) => `{"address":["${each}"]}`,
    (each) => `'address':\n      - '::1'\n\n      - ${each}`,
  ];
  const addresses = Array.from({ length: 80 }, (_, at) => (at % 3 ? `10.${at}.0.0/16` : `2001:db8:${at}::/48`));

  test.each(Object.entries(LAYOUTS))('keeps its meaning and its lines as %s', (_layout, write) => {
    const text = write(addresses);
    expect(fold(text).folds.map(({ items }) => items.length)).toEqual([addresses.length - 2]);
    expect(meaningOf(parsePolicy(text))).toBe(meaningOf(parsePolicy(parse(text))));

    const wrong = write([...addresses.with(40, '10.0.0.256'), ...addresses.slice(0, 40), 'nowhere']);
    const lineOf = (word) => `line ${wrong.split('\n').findIndex((line) => line.includes(word)) + 1}`;
    expect(mistakesOf(wrong).map((mistake) => mistake.split(':')[0])).toEqual([lineOf('.256'), lineOf('nowhere')]);
  });

  test('stays as written where it is no list', () => {
    const run = addresses.join(', ');
    const { rules } = enforce(`# ${run}\ndeny: { header: { a: "${run}" } }`);
    expect(rules('/', { headers: { a: run } })).toBe('denied');
  });

  test('means what the parser says after any small edit', () => {
    const outcomeOf = (read) => {
      try {
        return meaningOf(parsePolicy(read()));
      } catch {
        return 'a mistake';
      }
    };
    const texts = Object.values(LAYOUTS).map((write) => write(addresses.slice(0, 70)));
    const insert = fc.constantFrom('', ' ', '  ', '\n', '#', '# ', ',', '"', '- ', ']', '}', '\n  method: GET');
    const property = fc.property(fc.constantFrom(...texts), fc.nat(), insert, (text, place, added) => {
      const at = place % text.length;
      const edited = text.slice(0, at) + added + text.slice(added === '' ? at + 1 : at);
      expect(outcomeOf(() => edited)).toBe(outcomeOf(() => parse(edited, { logLevel: 'error' })));
    });
    fc.assert(property, { seed: 14, numRuns: 100 });
  });
});

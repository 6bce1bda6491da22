// Times large policies and hostile paths with no server, through the interface that the adapters use.
import { parsePolicy } from 'headgate/policy';
import { median } from './processes.js';

const ENFORCE = Symbol.for('headgate.enforce');
const RANGES = 100_000;
const RULES = 1000;
/** About the most that Node takes in a request's head. */
const LONG = 16_000;
const ROUND_MS = 50;

const listOf = (length, itemAt) => Array.from({ length }, (_, index) => itemAt(index));
const requestOf = (target, address = '192.0.2.1') => ({
  method: 'GET',
  target,
  host: 'a.example',
  address,
  header() {},
});

/** The median of five rounds, after one to warm up. */
function msEach(task, callsBetweenClocks) {
  let calls = 0;
  const rounds = listOf(6, () => {
    const [startMs, callsBefore] = [performance.now(), calls];
    do for (let index = 0; index < callsBetweenClocks; index++) task(calls++);
    while (performance.now() - startMs < ROUND_MS);
    return (performance.now() - startMs) / (calls - callsBefore);
  });
  return median(rounds.slice(1));
}

/** `cases` are requests, each with `'denied'` or the number of rules that must apply. */
function sizeRow(label, text, cases) {
  let enforcer;
  const loadsMs = listOf(3, () => {
    const startMs = performance.now();
    enforcer = parsePolicy(text)[ENFORCE]({});
    return performance.now() - startMs;
  });
  function judge(call) {
    const [request, expected] = cases[call % cases.length];
    const verdict = enforcer.judge(request);
    if ((verdict === 'denied' ? verdict : verdict.length) !== expected) throw new Error(`${label}: a wrong verdict.`);
  }
  return [label, median(loadsMs), msEach(judge, 100)];
}

const NETWORKS = {
  IPv4: (number) => `${11 + (number >> 16)}.${(number >> 8) & 255}.${number & 255}.0`,
  IPv6: (number) => `2001:db8:${(number >> 16).toString(16)}:${(number & 0xffff).toString(16)}::1`,
};
const LAYOUTS = {
  'a YAML list': (ranges) => `deny:\n  address:\n${ranges.map((range) => `    - ${range}\n`).join('')}`,
  'a YAML item each': (ranges) => `deny:\n${ranges.map((range) => `  - address: ${range}\n`).join('')}`,
  JSON: (ranges) => JSON.stringify({ deny: { address: ranges } }, null, 2),
};

/** Every other network is denied. There are too many clients for any to be remembered. */
function rangesRow(family, layout, size) {
  const [network, bits] = [NETWORKS[family], family === 'IPv4' ? 24 : 64];
  const scattered = (index, range) => (index * 7919) % range;
  const ranges = listOf(size, (index) => `${network(2 * scattered(index, size))}/${bits}`);
  const cases = listOf(20_000, (index) => {
    const number = scattered(index, 2 * RANGES);
    return [requestOf('/', network(number)), number % 2 === 0 && number < 2 * size ? 'denied' : 0];
  });
  return sizeRow(`${size.toLocaleString('en-US')} ${family} ranges, as ${layout}`, LAYOUTS[layout](ranges), cases);
}

const rulesText = (size, fieldsAt) =>
  `rules:\n${listOf(size, (index) => `  - { name: r${index}, limits: 1000000000/day, ${fieldsAt(index)} }\n`).join('')}`;

function rulesRow(label, size, pathAt, targetAt) {
  const text = rulesText(size, (index) => `match: { path: '${pathAt(index)}' }`);
  return sizeRow(
    label,
    text,
    listOf(size, (index) => [requestOf(targetAt(index)), 1]),
  );
}

const filled = (piece) => piece.repeat(LONG / piece.length);

/** A quarter of the patterns are of each kind. No index tells the last two kinds apart. */
const PATTERNS = [(n) => `/api/r${n}/:id`, (n) => `/r${n}/**`, (n) => `/**/r${n}/*`, (n) => `/*aa${n}x*b*`];
const nearMisses = listOf(RULES / 4, (index) => `aa${4 * index + 3}x`).join('');
const HOSTILE = [
  ['An ordinary path', '/api/r0/7', 1],
  ['8,000 segments', filled('/a'), 0],
  ['16,000 slashes', filled('/'), 0],
  ['4,000 escapes, apart', `/${filled('%62c')}`, 0],
  ['2,000 escaped letters outside ASCII, apart', `/${filled('%c3%a9cc')}`, 0],
  ['One segment of 16 kB that nearly fits 250 patterns', `/${filled('a')}`, 0],
  ['The same, with every pair of their letters', `/${nearMisses.repeat(20).slice(0, LONG)}`, 0],
  ['A short doubtful path', '/%zz', RULES],
  ['A doubtful path of 16 kB', `/%zz/${filled('%ffc')}`, RULES],
  ['A doubtful path, and a query of 8,000 fields', `/%zz?${filled('a&')}`, RULES],
];

function pathRows() {
  const text = rulesText(RULES, (index) => `match: { path: '${PATTERNS[index % 4](index)}' }, key: [path, query:q]`);
  const enforcer = parsePolicy(text)[ENFORCE]({});
  return HOSTILE.map(([label, target, expected]) => {
    // Each differs from the last hundred, so that nothing remembered of one helps with the next.
    const judge = (call) => enforcer.judge(requestOf(`${target}${call % 100}`));
    function decide(call) {
      const entries = judge(call);
      if (entries.length !== expected) throw new Error(`${label}: ${entries.length} rules applied.`);
      if (expected > 0 && !enforcer.acquire(entries).allowed) throw new Error(`${label}: it was refused.`);
    }
    return [label, expected, msEach(judge, 1), msEach(decide, 1)];
  });
}

export function policyRows() {
  const byPrefix = [(n) => `/api/r${n}/**`, (n) => `/api/r${n}/items/7`];
  const sizes = [
    rangesRow('IPv4', 'a YAML list', 10),
    ...Object.keys(LAYOUTS).map((layout) => rangesRow('IPv4', layout, RANGES)),
    rangesRow('IPv6', 'a YAML list', 10),
    rangesRow('IPv6', 'a YAML list', RANGES),
    rulesRow('10 rules such as `/api/r7/**`', 10, ...byPrefix),
    rulesRow('1,000 rules such as `/api/r7/**`', RULES, ...byPrefix),
    rulesRow(
      '1,000 rules such as `/**/*.r7`',
      RULES,
      (n) => `/**/*.r${n}`,
      (n) => `/files/7/a.r${n}`,
    ),
  ];
  return { sizes, paths: pathRows() };
}

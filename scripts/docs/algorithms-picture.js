// Sends the same calls to each algorithm and draws what it decided.
import {
  createLimiter,
  fixedWindow,
  gcra,
  manualClock,
  memoryStore,
  slidingLog,
  slidingWindow,
  tokenBucket,
} from 'headgate';

export const PICTURE_PATH = 'docs/images/algorithms.svg';

const PERIOD_MS = 10_000;
const BURST = { fromMs: 7000, untilMs: 23_000, everyMs: 200 };
const END_MS = 35_000;
const SAMPLE_MS = 50;

const LIMITS = [
  [slidingWindow, { limit: 10, per: '10s', precision: '1s' }],
  [slidingLog, { limit: 10, per: '10s' }],
  [fixedWindow, { limit: 10, per: '10s' }],
  [tokenBucket, { capacity: 10, refill: 10, per: '10s' }],
  [tokenBucket, { capacity: 10, refill: 5, per: '5s', stepped: true }],
  [gcra, { limit: 10, per: '10s', burst: 1 }],
];

const WIDTH = 840;
const PLOT = { left: 36, right: WIDTH - 20, top: 44, panelHeight: 122, pixelsPerUnit: 5 };
// Mid tones, which show on light and on dark pages alike.
const COLORS = { text: '#747d89', allowed: '#1f9d55', refused: '#e5534b', remaining: '#3b82f6' };

async function simulate(limit) {
  const clock = manualClock(0);
  const limiter = createLimiter({ limits: limit, store: memoryStore({ clock }) });
  const calls = [];
  const levels = [];
  for (let atMs = 0; atMs <= END_MS; atMs += SAMPLE_MS) {
    clock.set(atMs);
    if (atMs >= BURST.fromMs && atMs < BURST.untilMs && atMs % BURST.everyMs === 0) {
      calls.push({ atMs, allowed: (await limiter.tryConsume('client')).allowed });
    }
    const { remaining } = await limiter.peek('client');
    if (remaining !== levels.at(-1)?.remaining) levels.push({ atMs, remaining });
  }
  return { calls, levels };
}

const x = (atMs) => Number((PLOT.left + (atMs / END_MS) * (PLOT.right - PLOT.left)).toFixed(1));
const text = (left, top, content, attributes = '') => `<text x="${left}" y="${top}" ${attributes}>${content}</text>`;
const marks = (lefts, top, height, color, width) =>
  `<path d="${lefts.map((left) => `M${left} ${top}v${height}`).join('')}" stroke="${color}" stroke-width="${width}"/>`;
const allowedMarks = (lefts, top) => marks(lefts, top, 14, COLORS.allowed, 3);
const refusedMarks = (lefts, top) => marks(lefts, top + 5, 4, COLORS.refused, 2);
const area = (path) => `<path d="${path}" fill="${COLORS.remaining}" fill-opacity=".2" stroke="${COLORS.remaining}"/>`;

function sourceOf(makeLimit, options) {
  const fields = Object.entries(options).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  return `${makeLimit.name}({ ${fields.join(', ').replaceAll('"', "'")} })`;
}

async function panel([makeLimit, options], index) {
  const { calls, levels } = await simulate(makeLimit(options));
  const allowedAt = calls.filter((call) => call.allowed).map((call) => call.atMs);
  const refusedAt = calls.filter((call) => !call.allowed).map((call) => call.atMs);
  const peak = Math.max(
    ...allowedAt.map((from) => allowedAt.filter((at) => at >= from && at < from + PERIOD_MS).length),
  );

  const top = PLOT.top + index * PLOT.panelHeight;
  const y = (units) => top + 76 - units * PLOT.pixelsPerUnit;
  const steps = levels.map(({ atMs, remaining }) => `H${x(atMs)}V${y(remaining)}`).join('');
  const seconds = Array.from({ length: END_MS / 5000 + 1 }, (_, step) => step * 5);
  return [
    text(
      PLOT.left,
      top + 16,
      sourceOf(makeLimit, options),
      'font-family="ui-monospace, Menlo, Consolas, monospace" font-weight="bold"',
    ),
    text(PLOT.right, top + 16, `${allowedAt.length} allowed, at most ${peak} in any 10 s`, 'text-anchor="end"'),
    ...[0, 10].map((units) => text(PLOT.left - 6, y(units) + 4, units, 'text-anchor="end" font-size="11"')),
    area(`M${PLOT.left} ${y(0)}${steps}H${PLOT.right}V${y(0)}Z`),
    allowedMarks(allowedAt.map(x), y(0) + 4),
    refusedMarks(refusedAt.map(x), y(0) + 4),
    ...seconds.map((second) => text(x(second * 1000), y(0) + 32, `${second} s`, 'text-anchor="middle" font-size="11"')),
  ];
}

export async function drawAlgorithms() {
  const title = `A client calls ${1000 / BURST.everyMs} times a second, from ${BURST.fromMs / 1000} s to ${BURST.untilMs / 1000} s`;
  const height = PLOT.top + LIMITS.length * PLOT.panelHeight;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" role="img" font-family="system-ui, sans-serif" font-size="13" fill="${COLORS.text}">`,
    `<title>${title}</title>`,
    text(PLOT.left, 24, title, 'font-size="15"'),
    area('M540 13h18v14h-18Z'),
    text(564, 24, 'remaining'),
    allowedMarks([660], 13),
    text(668, 24, 'allowed'),
    refusedMarks([752], 13),
    text(760, 24, 'refused'),
    ...(await Promise.all(LIMITS.map(panel))).flat(),
    '</svg>\n',
  ].join('\n');
}

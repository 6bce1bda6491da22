// The chart at the top of docs/performance.md. It is drawn from that page's tables, so the two always agree.
import { rowsOf } from './page.js';

const WIDTH = 820;
const LEFT = 400;
const ROW_HEIGHT = 26;
const HEADING_HEIGHT = 46;
const COLOURS = { ours: '#2f81c4', peer: '#8c959f' };

const FIXED = 'headgate, fixed window';
/** A section's id, a row's label there, and what the chart calls it. */
const RATIOS = [
  ['traffic', 'headgate, sliding window (the default)', 'Redis, the same fleet, sliding window'],
  ['traffic', FIXED, 'Redis, the same fleet'],
  ['express-redis', 'headgate', 'Express, on Redis'],
  ['express', 'headgate', 'Express, in memory'],
  ['lone', FIXED, 'Redis, one call at a time'],
  ['redis', FIXED, 'Redis, 256 calls at once'],
  ['three', 'headgate, fixed windows', 'Redis, 256 calls at once, three limits each'],
  ['hot', FIXED, 'Redis, 256 calls at once on one key'],
  ['memory', FIXED, 'Memory, await tryConsume'],
  ['memory', `${FIXED}, \`tryConsumeSync\``, 'Memory, tryConsumeSync'],
];

const barOf = (label, text, colour) => ({ label, text, value: Number(text.replaceAll(',', '')), colour });

function drawPanel(top, { heading, bars, mark }) {
  const scale = (WIDTH - LEFT - 70) / Math.max(mark?.value ?? 0, ...bars.map(({ value }) => value));
  const x = (value) => LEFT + Math.round(value * scale);
  const barsTop = top + HEADING_HEIGHT;
  const bottom = barsTop + bars.length * ROW_HEIGHT;
  const shapes = [`<text x="16" y="${top + 28}" font-size="15">${heading}</text>`];
  if (mark) {
    shapes.push(
      `<path d="M${x(mark.value)} ${barsTop - 4}V${bottom + 2}" stroke="#57606a" stroke-dasharray="3 3"/>`,
      `<text x="${x(mark.value)}" y="${bottom + 16}" text-anchor="middle">${mark.label}</text>`,
    );
  }
  for (const [index, { label, text, value, colour }] of bars.entries()) {
    const y = barsTop + index * ROW_HEIGHT;
    shapes.push(
      `<text x="${LEFT - 10}" y="${y + 15}" text-anchor="end">${label}</text>` +
        `<rect x="${LEFT}" y="${y + 2}" width="${x(value) - LEFT}" height="17" fill="${colour}"/>` +
        `<text x="${x(Math.max(value, mark?.value ?? 0)) + 6}" y="${y + 15}">${text}</text>`,
    );
  }
  return { shapes, bottom };
}

/** `tablesById` has each section's tables. A section that has none gets no bars. */
export function drawChart(tablesById) {
  const fleet = drawPanel(0, {
    heading: 'Decisions a second for each core of Redis: 16 web servers, with tiers, costs and metrics',
    bars: rowsOf(tablesById.get('traffic')).map(({ '': label, 'A second per Redis core': text }) =>
      barOf(label, text, label.startsWith('headgate') ? COLOURS.ours : COLOURS.peer),
    ),
  });
  const ratios = drawPanel(fleet.bottom, {
    heading: "headgate's speed as a ratio to the fastest peer's, with a fixed window unless another is named",
    bars: RATIOS.flatMap(([id, rowLabel, label]) =>
      rowsOf(tablesById.get(id))
        .filter((row) => row[''] === rowLabel)
        .map((row) => barOf(label, row.Ratio, COLOURS.ours)),
    ),
    mark: { value: 1, label: 'the fastest peer' },
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${ratios.bottom + 30}" font-family="sans-serif" font-size="12" fill="#24292f">
<title>headgate beside other rate limiters: decisions for each core of Redis, and speed</title>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
${[...fleet.shapes, ...ratios.shapes].join('\n')}
</svg>
`;
}

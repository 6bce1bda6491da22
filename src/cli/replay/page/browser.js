// Runs in the report, after uPlot. It draws numbers only: all text from a log is in the markup.

const DAY_MS = 86_400_000;
const HEIGHT = 220;
const FONT = '12px system-ui, sans-serif';
/** A few refusals among millions of requests still get a pixel or two. */
const MIN_SHARE_SHOWN = 0.012;
const MAX_BAR_WIDTH = 64;
/** The floor of a log scale, low enough that one key has a bar. */
const LOG_FLOOR = 0.5;

const colour = (name) => () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
const whole = (value) => value.toLocaleString('en-US');
const short = (value) => value.toLocaleString('en-US', { notation: 'compact', maximumSignificantDigits: 3 });
const utc = (ms) => new Date(ms).toISOString().slice(0, -5).replace('T', ' ');
const axis = (options) => ({
  font: FONT,
  labelFont: FONT,
  stroke: colour('faint'),
  grid: { stroke: colour('line'), width: 1 },
  ticks: { show: false },
  ...options,
});
const bars = (label, name, paths, value) => ({
  label,
  fill: colour(name),
  stroke: colour(name),
  width: 0,
  points: { show: false },
  paths,
  value: (_plot, _value, _series, index) => (index === null ? '' : whole(value(index))),
});

function timeTicks(ticks) {
  const day =
    ticks.at(-1) - ticks[0] > 300 * DAY_MS ? { month: 'short', year: 'numeric' } : { day: 'numeric', month: 'short' };
  const timeEnd = ticks.every((ms) => ms % 60_000 === 0) ? 16 : 19;
  return ticks.map((ms) => {
    if (ms % DAY_MS === 0) return new Date(ms).toLocaleDateString('en-GB', { ...day, timeZone: 'UTC' });
    return ms % 1000 === 0 ? utc(ms).slice(11, timeEnd) : '';
  });
}

function timeChart({ startMs, stepMs, rows: [allowed, refused] }) {
  const times = allowed.map((_, index) => startMs + (index + 0.5) * stepMs);
  const totals = allowed.map((count, index) => count + refused[index]);
  const leastVisible = Math.max(...totals) * MIN_SHARE_SHOWN;
  const endMs = startMs + times.length * stepMs;
  const paths = uPlot.paths.bars({ size: [0.9, Infinity] });
  return {
    // The allowed stand on the refused: their bars are the totals, drawn first.
    data: [
      times,
      totals.map((count, index) => (allowed[index] === 0 ? 0 : count)),
      refused.map((count) => (count === 0 ? 0 : Math.max(count, leastVisible))),
    ],
    ms: 1,
    tzDate: (ms) => uPlot.tzDate(new Date(ms), 'Etc/UTC'),
    scales: {
      x: { range: (_plot, from, to) => (from <= times[0] && to >= times.at(-1) ? [startMs, endMs] : [from, to]) },
      y: { range: (_plot, _low, high) => [0, Math.max(1, high * 1.05)] },
    },
    axes: [
      axis({
        grid: { show: false },
        size: 28,
        space: 80,
        values: (_plot, ticks) => timeTicks(ticks),
      }),
      axis({ size: 44, values: (_plot, ticks) => ticks.map((tick) => (Number.isInteger(tick) ? short(tick) : '')) }),
    ],
    series: [
      { label: '', value: (_plot, ms) => (ms === null ? '' : utc(ms - stepMs / 2)) },
      bars('allowed', 'allowed', paths, (index) => allowed[index]),
      bars('refused', 'refused', paths, (index) => refused[index]),
    ],
  };
}

function spreadChart({ axis: label, limit, bands }) {
  const keysIf = (isOver) => bands.map(({ from, keys }) => (keys > 0 && from > limit === isOver ? keys : null));
  const [within, over] = [keysIf(false), keysIf(true)];
  const bandText = ({ from, to }) => (from === to ? whole(to) : `${whole(from)} to ${whole(to)}`);
  const paths = uPlot.paths.bars({ size: [0.9, MAX_BAR_WIDTH] });
  const highest = Math.max(1, ...bands.map(({ keys }) => keys));
  const limitAt = bands.findIndex(({ from }) => from > limit) - 0.5;
  return {
    data: [bands.map((_, index) => index), within, over],
    cursor: { drag: { x: false } },
    scales: {
      x: { time: false, range: () => [-0.5, bands.length - 0.5] },
      y: { distr: 3, range: () => [LOG_FLOOR, highest * 3] },
    },
    axes: [
      axis({
        label,
        labelSize: 18,
        grid: { show: false },
        size: 26,
        space: 30,
        incrs: [1, 2, 3, 6, 12, 24],
        values: (_plot, ticks) => ticks.map((index) => (bands[index] ? short(bands[index].to) : '')),
      }),
      axis({
        label: 'Keys',
        labelSize: 14,
        size: 40,
        splits: () => Array.from({ length: Math.floor(Math.log10(highest * 3)) + 1 }, (_, power) => 10 ** power),
        filter: (_plot, ticks) => ticks,
        values: (_plot, ticks) => ticks.map(short),
      }),
    ],
    series: [
      { label: '', value: (_plot, index) => (index === null ? '' : `Peak ${bandText(bands[index])}`) },
      bars('within the limit', 'allowed', paths, (index) => within[index] ?? 0),
      bars('over it', 'refused', paths, (index) => over[index] ?? 0),
    ],
    hooks: { draw: [(plot) => drawLimit(plot, limitAt, `limit ${whole(limit)}`)] },
  };
}

function drawLimit(plot, at, text) {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  const x = Math.round(plot.valToPos(at, 'x', true));
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = colour('text')();
  ctx.lineWidth = 1.5 * scale;
  ctx.setLineDash([5 * scale, 4 * scale]);
  ctx.beginPath();
  ctx.moveTo(x, bbox.top);
  ctx.lineTo(x, bbox.top + bbox.height);
  ctx.stroke();
  ctx.font = `600 ${12 * scale}px system-ui, sans-serif`;
  const fitsRight = x + ctx.measureText(text).width + 6 * scale < bbox.left + bbox.width;
  ctx.textAlign = fitsRight ? 'left' : 'right';
  ctx.textBaseline = 'top';
  ctx.fillText(text, x + (fitsRight ? 6 : -6) * scale, bbox.top);
  ctx.restore();
}

for (const element of document.querySelectorAll('[data-chart]')) {
  const describe = element.dataset.chart === 'time' ? timeChart : spreadChart;
  const { data, cursor, ...options } = describe(JSON.parse(element.dataset.values));
  const size = () => ({ width: element.clientWidth, height: HEIGHT });
  const plot = new uPlot(
    { ...size(), padding: [8, 28, 0, 0], cursor: { y: false, points: { show: false }, ...cursor }, ...options },
    data,
    element,
  );
  new ResizeObserver(() => element.clientWidth !== plot.width && plot.setSize(size())).observe(element);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => plot.redraw());
}

export const count = (value) => Math.round(value).toLocaleString('en-US');
export const percent = (share) => `${(share * 100).toFixed(1)}%`;

const rounded = (value) => Number(value.toPrecision(3));
export const time = (ms) =>
  ms < 0.001 ? `${rounded(ms * 1e6)} ns` : ms < 1 ? `${rounded(ms * 1000)} µs` : `${rounded(ms)} ms`;

export function table(header, rows) {
  const rule = header.map((_, index) => (index === 0 ? '---' : '---:'));
  return [header, rule, ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** Adds to each row its speed and its Redis CPU as ratios to the fastest peer's. */
export function withRatios(rows) {
  const [best] = rows.filter(({ isPeer }) => isPeer).sort((a, b) => b.perSecond - a.perSecond);
  return rows.map((row) =>
    best ? { ...row, ratio: row.perSecond / best.perSecond, cpuRatio: row.cpuUs / best.cpuUs } : row,
  );
}

function targetOf({ target, ratio, cpuTarget, cpuRatio, timeTarget, perSecond }, rows) {
  const verdict = (isMet) => (isMet ? 'met' : '**missed**');
  const speed = target && `${target}: ${verdict(ratio >= target)}`;
  const cpu = cpuTarget && `CPU ${cpuTarget}: ${verdict(cpuRatio <= cpuTarget)}`;
  const plain = timeTarget && rows.find(({ label }) => label === timeTarget.of);
  const times = plain && plain.perSecond / perSecond;
  const slowing =
    plain && `${times.toFixed(2)} times the plain call, of ${timeTarget.times}: ${verdict(times <= timeTarget.times)}`;
  return [speed, cpu, slowing].filter(Boolean).join('; ') || undefined;
}

const COLUMNS = {
  '': (row) => row.label,
  'A second': (row) => `${count(rounded(row.perSecond))} ±${Math.round(row.spread * 100)}%`,
  Ratio: (row) => row.ratio?.toFixed(2),
  p50: (row) => time(row.p50Ms),
  p99: (row) => time(row.p99Ms),
  'Redis CPU': (row) => row.cpuUs && `${row.cpuUs.toFixed(2)} µs`,
  'CPU ratio': (row) => row.cpuUs && row.cpuRatio?.toFixed(2),
  'A second per Redis core': (row) => row.perRedisCore && count(rounded(row.perRedisCore)),
  'Bytes per key': (row) => row.bytesPerKey && count(row.bytesPerKey),
  Target: targetOf,
};

export function speedTable(rows) {
  const columns = Object.entries(COLUMNS).filter(([, cellOf]) => rows.some((row) => cellOf(row, rows) !== undefined));
  return table(
    columns.map(([title]) => title),
    rows.map((row) => columns.map(([, cellOf]) => cellOf(row, rows) ?? '')),
  );
}

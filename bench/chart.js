const WIDTH = 820;
const LEFT = 470;
const ROW_HEIGHT = 26;
const TOP = 48;

/** A bar for each row that has a target: its speed as a ratio to the fastest peer's, with the target marked. */
export function drawChart(bars) {
  const scale = (WIDTH - LEFT - 60) / Math.max(...bars.flatMap(({ ratio, target }) => [ratio, target]));
  const x = (ratio) => (LEFT + ratio * scale).toFixed(1);
  const bottom = TOP + bars.length * ROW_HEIGHT;
  const rows = bars.map(({ label, ratio, target }, index) => {
    const y = TOP + index * ROW_HEIGHT;
    return [
      `<text x="${LEFT - 10}" y="${y + 15}" text-anchor="end">${label.replaceAll('`', '')}</text>`,
      `<rect x="${LEFT}" y="${y + 2}" width="${(ratio * scale).toFixed(1)}" height="17" fill="${ratio >= target ? '#2f81c4' : '#d9822b'}"/>`,
      `<path d="M${x(target)} ${y}v21" stroke="#24292f" stroke-width="2"/>`,
      `<text x="${x(Math.max(ratio, target) + 6 / scale)}" y="${y + 15}">${ratio.toFixed(2)}</text>`,
    ].join('');
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 30}" font-family="sans-serif" font-size="12" fill="#24292f">
<title>headgate's speed as a ratio to the fastest peer's</title>
<rect width="100%" height="100%" rx="6" fill="#fff"/>
<text x="16" y="26" font-size="15">headgate's speed as a ratio to the fastest peer's. Black marks are targets; orange bars fall short.</text>
${rows.join('\n')}
<path d="M${x(1)} ${TOP - 4}V${bottom + 2}" stroke="#57606a" stroke-dasharray="3 3"/>
<text x="${x(1)}" y="${bottom + 18}" text-anchor="middle">the peer</text>
</svg>
`;
}

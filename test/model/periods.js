// Calendar periods with no arithmetic on offsets: a period is the span in which the wall clock gives one label.
// It takes only anchors in text with no offset, at times that daylight saving neither skips nor repeats.

const DAY_MS = 86_400_000;
const formats = new Map();
const found = new Map();

/** As in 2027-01-31 12:00:00, which sorts as text. */
function wallText(timeZone, ms) {
  if (!formats.has(timeZone)) {
    formats.set(timeZone, new Intl.DateTimeFormat('sv', { timeZone, dateStyle: 'short', timeStyle: 'medium' }));
  }
  return formats.get(timeZone).format(ms);
}

/** A number that rises by one with each period. */
function labelAt({ per, timeZone = 'UTC', anchor = '2024-01-01' }, ms) {
  const [date, time] = wallText(timeZone, ms).split(' ');
  const [anchorDate, anchorTime = '00:00:00'] = anchor.split('T');
  const [[year, month, day], [, anchorMonth, anchorDay]] = [date, anchorDate].map((text) =>
    text.split('-').map(Number),
  );
  const days = (Date.parse(date) - Date.parse(anchorDate)) / DAY_MS - Number(time < anchorTime);
  if (per === 'day' || per === 'week') return Math.floor(days / (per === 'day' ? 1 : 7));
  const startDay = Math.min(anchorDay, new Date(Date.UTC(year, month, 0)).getUTCDate());
  const months = year * 12 + month - anchorMonth - Number(day < startDay || (day === startDay && time < anchorTime));
  return per === 'month' ? months : Math.floor(months / 12);
}

/** The first whole second from `low` to `high` at which `holds`. */
function search(low, high, holds) {
  if (low === high) return low * 1000;
  const middle = Math.floor((low + high) / 2);
  return holds(middle * 1000) ? search(low, middle, holds) : search(middle + 1, high, holds);
}

/** The start and the end of the period that holds `time`, all in BigInt. */
export function periodAt(limit, time) {
  const label = labelAt(limit, Number(time));
  const key = `${limit.per} ${limit.timeZone} ${limit.anchor} ${label}`;
  const [now, span] = [Number(time / 1000n), 400 * 86_400];
  const startOf = (wanted) => BigInt(search(now - span, now + span, (ms) => labelAt(limit, ms) >= wanted));
  if (!found.has(key)) found.set(key, { start: startOf(label), end: startOf(label + 1) });
  return found.get(key);
}

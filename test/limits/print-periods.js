// Prints this process's own time zone, and the period that it finds for each row of a file of vectors.
import { readFileSync } from 'node:fs';
import { calendarWindow, createLimiter, manualClock, memoryStore } from 'headgate';

const clock = manualClock();
const limiter = createLimiter({ limits: '1/s', store: memoryStore({ clock }) });
const periods = JSON.parse(readFileSync(process.argv[2], 'utf8')).map(([per, zone, anchor, now], key) => {
  clock.set(now);
  // UTC is left to the default, which must not be the machine's zone.
  const timeZone = zone === 'UTC' ? undefined : zone;
  const limits = calendarWindow({ limit: 1, per, timeZone, anchor: anchor ?? undefined });
  const [{ periodStart, periodEnd }] = limiter.tryConsumeSync(key, { limits }).limits;
  return [periodStart, periodEnd];
});
console.log(JSON.stringify({ ownZone: new Intl.DateTimeFormat().resolvedOptions().timeZone, periods }));

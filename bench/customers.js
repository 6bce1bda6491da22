// Customers who each have their own time zone and billing day, and for comparison a fixed window of their own.
const ZONES = Intl.supportedValuesOf('timeZone').slice(0, 400);
const PLENTY = 1e9;
const DAY_MS = 86_400_000;

/** As they come from a database: plain JSON, with a count that differs from one customer to the next. */
export const QUOTAS = {
  fixed: (index) => ({ algorithm: 'fixedWindow', limit: PLENTY + index, per: 30 * DAY_MS }),
  calendar: (index) => ({
    algorithm: 'calendarWindow',
    limit: PLENTY + index,
    per: 'month',
    timeZone: ZONES[index % ZONES.length],
    anchor: new Date(Date.UTC(2000, 0, 1 + index)).toISOString().slice(0, 10),
  }),
};

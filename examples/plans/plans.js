import { calendarWindow } from 'headgate';

/** A month starts at midnight on the customer's billing day, in the customer's zone. */
export function limitsOf({ burst, quota, timeZone, billedFrom }) {
  return { burst, month: calendarWindow({ limit: quota, per: 'month', timeZone, anchor: billedFrom }) };
}

/** Spends nothing. The store does not know a customer's plan, so it is given the same limits as for a request. */
export async function usageOf(limiter, customer) {
  const { limits, blockedForMs, storedLimitsForMs } = await limiter.inspect(customer.id, {
    limits: limitsOf(customer),
  });
  const { limit, used, remaining, periodStart, periodEnd } = limits.find(({ name }) => name === 'month');
  return {
    customer: customer.id,
    plan: customer.plan,
    quota: limit,
    used,
    remaining,
    periodStart: new Date(periodStart),
    periodEnd: new Date(periodEnd),
    isLimited: limits.some(({ retryAfterMs }) => retryAfterMs > 0),
    isBlocked: blockedForMs > 0,
    raisedForMs: storedLimitsForMs ?? 0,
  };
}

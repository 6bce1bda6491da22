import { createLimiter } from 'headgate';

const NOTICE_PERCENT = 80;

/** Calls `sendNotice` once for each customer and period, among all the processes that share the store. */
export function watchQuotas(limiter, store, sendNotice) {
  // Whoever takes a period's one permit sends its notice. The permit outlasts any month.
  const notices = createLimiter({ name: 'quota-notice', limits: '1/40d', store, onStoreError: 'deny' });

  async function notify(customerId, { used, limit, periodStart, periodEnd }) {
    const permit = await notices.tryAcquire([customerId, periodStart]);
    if (!permit.allowed) return;
    try {
      await sendNotice({ customerId, used, quota: limit, periodEnd: new Date(periodEnd) });
    } catch (error) {
      // The customer's next request tries again.
      await permit.refund();
      throw error;
    }
  }

  limiter.on('decision', ({ limits, degraded }, { key }) => {
    const month = limits.find(({ name }) => name === 'month');
    // At or past the mark, not crossing it: a change of plan moves the mark, and a large cost steps over it.
    if (!degraded && month.used * 100 >= month.limit * NOTICE_PERCENT) notify(key, month).catch(console.error);
  });
}

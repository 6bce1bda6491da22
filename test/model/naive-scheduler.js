/** The order of design, with no thought for speed: after every change, it goes through all the waiters again. */
export function naiveScheduler(limiter) {
  let waiters = [];
  /** For each priority, the groups in the order of their turns. */
  const turns = new Map();

  function inOrder() {
    const placeOf = ({ priority, group }) => turns.get(priority).indexOf(group);
    return waiters.toSorted((a, b) => b.priority - a.priority || placeOf(a) - placeOf(b));
  }

  function remove(waiter, hasHadTurn) {
    const { priority, group } = waiter;
    waiters = waiters.filter((other) => other !== waiter);
    const hasMore = waiters.some((other) => other.priority === priority && other.group === group);
    if (hasMore && !hasHadTurn) return;
    turns.set(priority, [...turns.get(priority).filter((other) => other !== group), ...(hasMore ? [group] : [])]);
  }

  async function serveOne(served) {
    let leastRefusedHeadroom = Infinity;
    for (const waiter of inOrder()) {
      if (waiter.headroom >= leastRefusedHeadroom) continue;
      const permit = await limiter.tryAcquire('k', { cost: waiter.cost, headroom: waiter.headroom });
      leastRefusedHeadroom = waiter.headroom;
      if (!permit.allowed) continue;
      remove(waiter, true);
      return served.set(waiter.id, permit);
    }
  }

  return {
    add(waiter) {
      const groups = turns.get(waiter.priority) ?? [];
      turns.set(waiter.priority, groups.includes(waiter.group) ? groups : [...groups, waiter.group]);
      waiters.push(waiter);
    },
    abort: (id) => waiters.filter((waiter) => waiter.id === id).map((waiter) => remove(waiter, false)),
    /** Adds to `served` the permit of each waiter that can pass now. */
    async serve(served) {
      while (await serveOne(served));
    },
  };
}

const nextTurn = () => new Promise((resolve) => setImmediate(resolve));

/** Watches what waiters ask of these limiters' store. `quiet()` returns once all has been answered and acted on. */
export function watchStore(store, names) {
  const pending = new Set();
  const watched = { askCount: 0, roundCount: 0 };
  const watch = (owner, method) => {
    const original = owner[method].bind(owner);
    owner[method] = (...args) => {
      const result = original(...args);
      if (method !== 'adjust') watched.askCount++;
      if (!(result instanceof Promise)) return result;
      if (pending.size === 0) watched.roundCount++;
      const forget = () => pending.delete(result);
      pending.add(result);
      result.then(forget, forget);
      return result;
    };
  };
  watch(store, 'decide');
  // Held here, since a store forgets a table that nobody has.
  watched.tables = names.map((name) => store.table(name));
  for (const table of watched.tables) for (const method of ['decideInTurn', 'adjust']) watch(table, method);
  watched.quiet = async () => {
    do {
      await Promise.allSettled(pending);
      await nextTurn();
    } while (pending.size > 0);
  };
  return watched;
}

/** A driver on a Map. It is atomic because it never waits between reading and writing. */
export function mapDriver(rows = new Map(), now = Date.now) {
  return {
    rows,
    async update(ids, change) {
      const writes = change(
        ids.map((id) => rows.get(id)?.bytes),
        now(),
      );
      for (const [index, write] of writes.entries()) {
        if (write === 'delete') rows.delete(ids[index]);
        else if (write !== 'keep') rows.set(ids[index], write);
      }
    },
    async list(prefix, cursor = '') {
      const ids = [...rows.keys()].filter((id) => id.startsWith(prefix) && id > cursor).sort();
      return { ids: ids.slice(0, 100), cursor: ids.length > 100 ? ids[99] : undefined };
    },
  };
}

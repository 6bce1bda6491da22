/** All that an async iterable gives. Node 20 has no `Array.fromAsync`. */
export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

/** The labels in a limiter's list, sorted, with any repeats. */
export const labelsOf = async (limiter, options) =>
  (await collect(limiter.list(options))).map(({ label }) => label).sort();

export const keysNamed = (start, count) => Array.from({ length: count }, (_, index) => `${start}${index}`).sort();

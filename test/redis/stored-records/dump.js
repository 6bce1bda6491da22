// Raw records as JSON. `client` is an ioredis client.

const byName = ([a], [b]) => (a < b ? -1 : 1);

/** A record as hex, or a hash as an object of hex. */
export async function readRecord(client, key) {
  if ((await client.type(key)) === 'string') return (await client.getBuffer(key)).toString('hex');
  const flat = await client.evalBuffer("return redis.call('HGETALL', KEYS[1])", 1, key);
  const fields = flat.flatMap((name, index) =>
    index % 2 ? [] : [[name.toString('hex'), flat[index + 1].toString('hex')]],
  );
  return Object.fromEntries(fields.sort(byName));
}

export async function writeRecord(client, key, record) {
  const bytes = (hex) => Buffer.from(hex, 'hex');
  if (typeof record === 'string') await client.set(key, bytes(record));
  else await Promise.all([client.del(key), client.hset(key, ...Object.entries(record).flat().map(bytes))]);
}

/** Every record on the server, without the receipts. */
export async function readRecords(client) {
  const keys = (await client.keys('*')).filter((key) => !key.includes('}::')).sort();
  return Object.fromEntries(await Promise.all(keys.map(async (key) => [key, await readRecord(client, key)])));
}

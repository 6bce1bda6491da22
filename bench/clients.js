// Every library gets the same client: node-redis 5, on which the fastest peer is as fast as on any. BENCH_CLIENT names another.
const nodeRedis = await import(process.env.BENCH_CLIENT ?? 'redis5');

/** `urls` has one server, or a Cluster's nodes. */
export async function connect(urls) {
  const client =
    urls.length === 1
      ? nodeRedis.createClient({ url: urls[0] })
      : nodeRedis.createCluster({ rootNodes: urls.map((url) => ({ url })) });
  await client.connect();
  return client;
}

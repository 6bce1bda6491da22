import pg from 'pg';
import postgres from 'postgres';
import postgres3 from 'postgres3';

const ignore = () => {};

function postgresJs(make) {
  return async (url, options) => {
    // Its pause before it connects again would otherwise grow to many seconds.
    const client = make(url, { backoff: 0.02, ...options });
    return { client, query: (text) => client.unsafe(text), close: () => client.end({ timeout: 0 }) };
  };
}

const fromPg = (client) => ({
  client,
  query: async (text) => (await client.query(text)).rows,
  close: () => (client.ending ? undefined : client.end()),
});

/** The clients that make new connections. Each takes a URL and its own options, and gives `{ client, query, close }`. */
export const POOLS = {
  // Without a listener, pg ends the process when an idle connection is lost.
  'a pg Pool': async (url, options) => fromPg(new pg.Pool({ connectionString: url, ...options }).on('error', ignore)),
  'postgres.js 4': postgresJs(postgres),
  'postgres.js 3': postgresJs(postgres3),
};

export const NETWORK_CLIENTS = {
  ...POOLS,
  async 'a pg Client'(url, options) {
    const client = new pg.Client({ connectionString: url, ...options });
    await client.connect();
    return fromPg(client);
  },
};

export async function startPGlite(options) {
  const { PGlite } = await import('@electric-sql/pglite');
  const client = await PGlite.create(options);
  return { client, query: async (text) => (await client.query(text)).rows, close: () => client.close() };
}

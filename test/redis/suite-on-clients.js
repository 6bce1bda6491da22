import { redisStore } from 'headgate/redis';
import { afterAll, beforeAll, describe } from 'vitest';
import { storeSuite } from '../suite/index.js';
import { clients } from '../support/clients.js';
import { freshPrefix, PATIENT, patiently } from './harness.js';

/** HTTP requests may overtake each other, and the suite counts on calls arriving in the order made. */
function oneRequestAtATime(upstash) {
  let last = Promise.resolve();
  upstash.use((request, send) => {
    const response = last.then(() => send(request));
    last = response.catch(() => {});
    return response;
  });
}

/** Runs the store suite on every client of a topology. */
export function suiteOnClients(topology, startServer) {
  let server;
  beforeAll(async () => {
    server = await startServer();
  });
  afterAll(() => server?.stop());

  describe.each(clients.filter((form) => form.topology === topology))('$name', ({ name, connect }) => {
    let connection;
    beforeAll(async () => {
      connection = await connect(server, patiently(name));
      if (name === 'Upstash') oneRequestAtATime(connection.client);
    });
    afterAll(() => connection?.close());

    const makeStore = (options) =>
      redisStore({ client: connection.client, prefix: freshPrefix(), ...PATIENT, ...options });
    storeSuite('store suite', makeStore, { isCluster: topology === 'cluster' });
  });
}

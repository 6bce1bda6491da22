// `npm run test:servers` runs the same on the other clients.
import { POOLS } from '../postgres/clients.js';
import { shared, sharedPostgres } from '../postgres/harness.js';
import { suiteAndModel } from '../postgres/suite.js';
import { urlOf } from '../support/postgres-server.js';

const server = sharedPostgres();
const pool = shared(() => POOLS['a pg Pool'](urlOf(server)));

suiteAndModel('PostgreSQL', pool, 4);

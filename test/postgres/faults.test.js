// `npm run test:servers` runs more faults, and on every client.
import { faultTests, isQuick } from './faults.js';
import { sharedPostgres } from './harness.js';

faultTests(sharedPostgres(), 'a pg Pool', isQuick);

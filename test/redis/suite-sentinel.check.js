import { startSentinel } from '../support/redis-server.js';
import { suiteOnClients } from './suite-on-clients.js';

suiteOnClients('sentinel', startSentinel);

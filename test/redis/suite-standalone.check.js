import { startRedis } from '../support/redis-server.js';
import { suiteOnClients } from './suite-on-clients.js';

suiteOnClients('standalone', startRedis);

import { customStore } from 'headgate/store';
import { storeSuite } from '../suite/index.js';
import { mapDriver } from '../support/map-driver.js';

storeSuite('a custom store', (options) => customStore(mapDriver(), { timeout: '30s', ...options }));

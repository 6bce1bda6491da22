import { memoryStore } from 'headgate';
import { storeSuite } from '../suite/index.js';

storeSuite('memory', memoryStore);

import { describe } from 'vitest';
import { RUNTIMES } from './runtimes.js';
import { runtimeSuite } from './suite.js';

describe.each(Object.entries(RUNTIMES))('%s', (_name, commandOf) => runtimeSuite(commandOf));

// Preloaded in a process that measures the baseline.
import { register } from 'node:module';

register('./baseline-hooks.js', import.meta.url);

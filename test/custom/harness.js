import { createLimiter, fixedWindow } from 'headgate';
import { customStore } from 'headgate/store';
import { onTestFinished, vi } from 'vitest';
import { mapDriver } from '../support/map-driver.js';

/** A window that no test lives to see the end of. */
export const hourly = (limit) => fixedWindow({ limit, per: '1h', align: 'first-call' });

export function watchWarnings() {
  const warnings = [];
  const spy = vi.spyOn(console, 'warn').mockImplementation((message) => warnings.push(message));
  onTestFinished(() => spy.mockRestore());
  return warnings;
}

/**
 * A limiter on a Map. Each function put in `faults` takes the place of one update, and is given the means to run it.
 * `direct` sees the same rows with no faults.
 */
export function setup(options, storeOptions, driverOptions) {
  const sound = mapDriver();
  const faults = [];
  const updates = [];
  const driver = {
    ...sound,
    ...driverOptions,
    update(ids, change) {
      updates.push(ids);
      const fault = faults.shift();
      return fault ? fault({ ids, change, sound, run: () => sound.update(ids, change) }) : sound.update(ids, change);
    },
  };
  const store = customStore(driver, { timeout: '30s', ...storeOptions });
  const limiter = createLimiter({ name: 'api', store, onStoreError: 'throw', ...options });
  const direct = createLimiter({
    name: 'api',
    store: customStore(sound, { ...storeOptions, timeout: '30s' }),
    ...options,
  });
  const events = [];
  for (const event of ['degraded', 'recovered']) limiter.on(event, () => events.push(event));
  const used = async (key = 'k') => (await direct.peek(key)).limits[0].used;
  return { rows: sound.rows, faults, updates, store, limiter, events, used };
}

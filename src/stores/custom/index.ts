import { checkOptions } from '../../limits/check.ts';
import { readSharedOptions, SHARED_OPTIONS, type SharedOptions } from '../shared/options.ts';
import type { Store } from '../types.ts';
import { checkDriver, type StoreDriver } from './driver.ts';
import { DriverStore } from './store.ts';

export { checkStore } from './check.ts';
export type { StoreDriver, Write } from './driver.ts';

/** The options of `customStore`. */
export type CustomStoreOptions = SharedOptions;

/** A store on any database for which you write a driver. Try the driver with `checkStore` first. */
export function customStore(driver: StoreDriver, options: CustomStoreOptions = {}): Store {
  checkDriver(driver, 'customStore needs');
  checkOptions(options, SHARED_OPTIONS, 'customStore', 'INVALID_CONFIG');
  return new DriverStore(driver, readSharedOptions(options), {
    kind: 'custom',
    name: 'The store',
    isClosed: () => false,
  });
}

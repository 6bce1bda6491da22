import { HeadgateError, reasonIn } from '../../errors.ts';
import type { Database } from './lane.ts';
import { withinTimeout } from './timeout.ts';

/** Reads each page when it is asked for. One that fails or takes too long is a store error, but no outage. */
export async function* pagesOfIds(
  { driver, timeoutMs }: Database,
  name: string,
  prefix: string,
): AsyncGenerator<string[]> {
  if (driver.list === undefined) {
    throw new HeadgateError('INVALID_CONFIG', "This store's driver cannot list. Give it list(prefix, cursor).");
  }
  let cursor: string | undefined;
  do {
    try {
      const page = await withinTimeout(driver.list(prefix, cursor), timeoutMs);
      cursor = page.cursor ?? undefined;
      yield page.ids;
    } catch (cause) {
      throw new HeadgateError('STORE_ERROR', `${name} failed to list: ${reasonIn(cause)}.`, { cause });
    }
  } while (cursor !== undefined);
}

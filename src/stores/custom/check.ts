import { HeadgateError, reasonIn } from '../../errors.ts';
import { describe } from '../../limits/check.ts';
import { BASIC_CHECKS } from './checks/basics.ts';
import { RACES } from './checks/races.ts';
import { Trial } from './checks/trial.ts';
import { checkDriver, type StoreDriver } from './driver.ts';
import { withinTimeout } from './timeout.ts';

/** Long enough for a far database, and soon enough to name a deadlock. */
const TIMEOUT_MS = 20_000;

/**
 * Tries a driver, under any test runner or none, and rejects with all that it got wrong. `makeDriver` is called twice: if
 * the two share a database, they race as two processes would. It uses ids of its own, and deletes them afterwards.
 */
export async function checkStore(makeDriver: () => StoreDriver | Promise<StoreDriver>): Promise<void> {
  if (typeof makeDriver !== 'function') {
    const problem = `checkStore takes a function that makes a driver, but got ${describe(makeDriver)}`;
    throw new HeadgateError('INVALID_ARGUMENT', `${problem}. Write checkStore(() => myDriver(client)).`);
  }
  const make = async (): Promise<StoreDriver> =>
    checkDriver(await makeDriver(), 'checkStore needs its function to give');
  const trial = new Trial(await make(), await make());
  const problems: string[] = [];
  const passes = async (rule: string, check: (trial: Trial) => Promise<void>): Promise<void> => {
    try {
      await withinTimeout(check(trial), TIMEOUT_MS);
    } catch (error) {
      problems.push(`- ${rule}: ${reasonIn(error)}.`);
    }
  };
  const [first, ...others] = Object.entries({ ...BASIC_CHECKS, ...RACES });
  await passes(...first);
  // If that fails, so would all the rest.
  if (problems.length === 0) for (const check of others) await passes(...check);
  await withinTimeout(trial.cleanUp(), TIMEOUT_MS).catch(() => {});
  if (problems.length > 0)
    throw new HeadgateError('STORE_ERROR', ['The driver breaks these rules:', ...problems].join('\n'));
}

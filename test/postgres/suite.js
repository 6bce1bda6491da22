import * as headgate from 'headgate';
import { postgresStore } from 'headgate/postgres';
import { describe, it } from 'vitest';
import { expectAgreement, MODEL } from '../model/play.js';
import { runs } from '../model/random.js';
import { mixedScenario, RATE_KINDS, refundScenario } from '../model/scenarios.js';
import { storeSuite } from '../suite/index.js';
import { newTable } from './harness.js';

/** The store suite and the model, on the `client` that `connection` has once tests run. */
export function suiteAndModel(name, connection, scenarioCount) {
  const makeStore = (options) =>
    postgresStore({ client: connection.client, table: newTable(), timeout: '30s', ...options });
  storeSuite(name, makeStore);

  describe(`${name} and the model give the same answers`, { timeout: runs(60_000) }, () => {
    const kinds = [...RATE_KINDS, 'concurrency', 'calendarWindow'];
    const shape = { kinds, hasStrikes: true, hasMerges: true, hasShadow: true, backMs: 2000 };
    it.each([
      ['every algorithm and method', (random) => mixedScenario(random, shape)],
      ['refunds of every age', refundScenario],
    ])('%s', (_, scenario) =>
      expectAgreement([MODEL, { name, api: headgate, makeStore }], runs(scenarioCount), scenario),
    );
  });
}

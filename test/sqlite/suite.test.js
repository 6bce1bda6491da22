import * as headgate from 'headgate';
import { sqliteStore } from 'headgate/sqlite';
import { checkStore } from 'headgate/store';
import { describe, it } from 'vitest';
import { SqliteDriver } from '../../src/stores/sqlite/driver.ts';
import { expectAgreement, MODEL } from '../model/play.js';
import { runs } from '../model/random.js';
import { longScenario, mixedScenario, RATE_KINDS, refundScenario } from '../model/scenarios.js';
import { storeSuite } from '../suite/index.js';
import { CLIENT } from './client/index.js';
import { useFiles } from './support.js';

const { newFile, open } = useFiles();

function openWithoutSync(file) {
  const database = open(file);
  database.exec('PRAGMA synchronous = OFF');
  return database;
}

// Each store has a table of its own, and every fiftieth a new file, since a long schema is slow to change.
let stores = 0;
let database;
function makeStore(options) {
  if (stores % 50 === 0) database = openWithoutSync();
  return sqliteStore({ database, table: `t${stores++}`, timeout: '30s', ...options });
}

storeSuite(CLIENT, makeStore);

describe(`${CLIENT} and the model give the same answers`, { timeout: runs(60_000) }, () => {
  const subjects = [MODEL, { name: CLIENT, api: headgate, makeStore }];
  const kinds = [...RATE_KINDS, 'concurrency', 'calendarWindow'];

  it.each([
    ['every kind of limit, strikes and merges', { kinds, hasStrikes: true, hasMerges: true }],
    ['extreme counts and periods', { isExtreme: true }],
    ['shadows and clock jumps', { kinds, hasShadow: true, backMs: 100_000 }],
  ])('%s', (_, shape) => expectAgreement(subjects, runs(8), (random) => mixedScenario(random, shape)));

  it('refunds of every age', () => expectAgreement(subjects, runs(8), refundScenario));

  it('long logs', () => expectAgreement(subjects, runs(2), (random) => longScenario(random, 200)));
});

it(`checkStore accepts the driver on ${CLIENT}, with a connection each`, async () => {
  const file = newFile();
  await checkStore(() => new SqliteDriver(openWithoutSync(file), { table: 'headgate', createTable: true }, 30_000));
});

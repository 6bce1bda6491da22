import { describe } from 'vitest';
import { algorithmTests } from './algorithms.js';
import { blockTests } from './blocks.js';
import { boundTests } from './bounds.js';
import { calendarTests } from './calendars.js';
import { concurrencyTests } from './concurrency.js';
import { costTests } from './costs.js';
import { headroomTests } from './headroom.js';
import { historyTests } from './history.js';
import { jointTests } from './joint.js';
import { keyTests } from './keys.js';
import { makeKit } from './kit.js';
import { listingTests } from './listing.js';
import { mergeTests } from './merges.js';
import { permitTests } from './permits.js';
import { planTests } from './plans.js';
import { schedulingTests } from './scheduling.js';
import { strikeTests } from './strikes.js';
import { timeTests } from './time.js';
import { vectorTests } from './vectors.js';
import { waitingTests } from './waiting.js';

const TOPICS = {
  vectors: vectorTests,
  algorithms: algorithmTests,
  calendars: calendarTests,
  time: timeTests,
  costs: costTests,
  keys: keyTests,
  'tiers and changing limits': planTests,
  'merged limits': mergeTests,
  'blocks and shadow': blockTests,
  'blocks that grow': strikeTests,
  history: historyTests,
  'inspect and list': listingTests,
  'joint decisions': jointTests,
  permits: permitTests,
  concurrency: concurrencyTests,
  headroom: headroomTests,
  waiting: waitingTests,
  'priorities, groups and several limits': schedulingTests,
  bounds: boundTests,
};

/** What every store must do. `makeStore(options)` gives a store that shares no usage with any made before. */
export function storeSuite(name, makeStore, { isCluster = false } = {}) {
  describe(name, () => {
    const kit = makeKit(makeStore, isCluster);
    for (const [topic, tests] of Object.entries(TOPICS)) describe(topic, () => tests(kit));
  });
}

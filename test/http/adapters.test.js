import { afterEach, describe, vi } from 'vitest';
import { addresses } from './suite/addresses.js';
import { blocks } from './suite/blocks.js';
import { counting } from './suite/counting.js';
import { endings } from './suite/endings.js';
import { headers } from './suite/headers.js';
import { policies } from './suite/policies.js';
import { quotas } from './suite/quotas.js';
import { refusals } from './suite/refusals.js';
import { rules } from './suite/rules.js';
import { ADAPTERS } from './support/adapters.js';
import { kitFor } from './support/kit.js';

afterEach(() => vi.restoreAllMocks());

describe.each(Object.keys(ADAPTERS))('%s', (name) => {
  for (const part of [rules, refusals, headers, addresses, counting, endings, quotas, blocks, policies]) {
    describe(part.name, () => part(kitFor(ADAPTERS[name])));
  }
});

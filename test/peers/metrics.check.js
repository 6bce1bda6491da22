import { createRequire } from 'node:module';
import { createLimiter } from 'headgate';
import { instrument } from 'headgate/prometheus';
import { expect, test, vi } from 'vitest';

vi.mock('prom-client', () => ({ ...createRequire(new URL('oldest/', import.meta.url))('prom-client12') }));

test('prom-client 12, which would never show an outage, is refused at set-up', () => {
  expect(() => instrument(createLimiter({ limits: '1/s' }))).toThrow(
    expect.objectContaining({ code: 'INVALID_CONFIG', message: expect.stringContaining('prom-client 14 or later') }),
  );
});

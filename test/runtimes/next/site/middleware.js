import { Redis } from '@upstash/redis';
import { redisStore } from 'headgate/redis';
import { withRateLimit } from 'headgate/web';
import { NextResponse } from 'next/server';
import { upstash } from './upstash.js';

export const config = { matcher: '/guarded' };

export default withRateLimit((request) => NextResponse.rewrite(new URL('/nodejs/runtime', request.url)), {
  name: 'middleware',
  limits: '5/hour',
  key: () => 'everyone',
  store: redisStore({ client: new Redis({ ...upstash, enableTelemetry: false }), timeout: '20s' }),
});

/** Each name that users import, and its source file. The `exports` of package.json list the same names. */
export const ENTRIES = {
  headgate: 'src/index.ts',
  'headgate/redis': 'src/stores/redis/index.ts',
  'headgate/postgres': 'src/stores/postgres/index.ts',
  'headgate/sqlite': 'src/stores/sqlite/index.ts',
  'headgate/store': 'src/stores/custom/index.ts',
  'headgate/outbound': 'src/outbound/index.ts',
  'headgate/express': 'src/http/express.ts',
  'headgate/fastify': 'src/http/fastify.ts',
  'headgate/koa': 'src/http/koa.ts',
  'headgate/hono': 'src/http/hono.ts',
  'headgate/node': 'src/http/node.ts',
  'headgate/nest': 'src/http/nest.ts',
  'headgate/web': 'src/http/web.ts',
  'headgate/policy': 'src/policy/index.ts',
  'headgate/otel': 'src/telemetry/otel.ts',
  'headgate/prometheus': 'src/telemetry/prometheus.ts',
};

/** The entry's file name in dist/, without its ending. */
export const distName = (entry) => entry.split('/')[1] ?? 'index';

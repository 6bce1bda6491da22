import { fileURLToPath } from 'node:url';

const MANIFEST = fileURLToPath(new URL('oldest/package.json', import.meta.url));
const FRAMEWORKS_AND_METRICS = /^(express4|koa|hono|@nestjs\/.+|reflect-metadata|rxjs|prom-client|@opentelemetry\/.+)$/;

/** Makes the source and the usual tests import the packages of oldest/, so that no test is written twice. */
export function oldestPeers() {
  return {
    name: 'oldest-peers',
    enforce: 'pre',
    resolveId(name) {
      if (FRAMEWORKS_AND_METRICS.test(name)) return this.resolve(name === 'express4' ? 'express' : name, MANIFEST);
    },
  };
}

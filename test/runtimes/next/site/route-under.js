// The test copies app.js in beside this file.
import { createHandler } from './app.js';
import { upstash } from './upstash.js';

export function routeUnder(basePath) {
  const handler = createHandler(upstash, basePath);
  return (request) => {
    if (!/\/(runtime|guarded)$/.test(new URL(request.url).pathname)) return handler(request);
    return new Response('EdgeRuntime' in globalThis ? 'edge' : 'nodejs');
  };
}

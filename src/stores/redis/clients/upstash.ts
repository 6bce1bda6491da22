import type { Adapter, Argument } from './adapter.ts';

export interface Upstash {
  evalsha(script: string, keys: string[], args: Argument[]): Promise<unknown>;
  eval(script: string, keys: string[], args: Argument[]): Promise<unknown>;
}

export function adaptUpstash(client: Upstash): Adapter {
  return {
    isCluster: false,
    takesBytes: false,
    isReady: () => true,
    isClosed: () => false,
    send: (command, script, keys, args) =>
      (command === 'EVALSHA' ? client.evalsha(script, keys, args) : client.eval(script, keys, args)).then(restoreText),
  };
}

/** Upstash reads text as JSON where it can, so 'true' and 'null' come back as values. */
function restoreText(reply: unknown): unknown {
  if (Array.isArray(reply)) return reply.map(restoreText);
  return typeof reply === 'number' ? reply : String(reply);
}

// Lets a test run a changed copy of the Redis script: one with a fault, or one that counts what it does.
import { createHash } from 'node:crypto';

/** An ioredis client that runs `source` whichever script it is asked for. */
export function runningScript(client, source) {
  const sha = createHash('sha1').update(source).digest('hex');
  return Object.create(client, {
    eval: { value: (_, ...args) => client.eval(source, ...args) },
    evalsha: { value: (_, ...args) => client.evalsha(sha, ...args) },
  });
}

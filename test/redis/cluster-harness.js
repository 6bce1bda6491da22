import { createLimiter } from 'headgate';
import { redisStore } from 'headgate/redis';
import { clients } from '../support/clients.js';
import { freshPrefix, PATIENT } from './harness.js';

export const names = clients.filter(({ topology }) => topology === 'cluster').map(({ name }) => name);

/** A fresh `prefix`, and under it a limiter for each name in `limits`. */
export function limitersOn(client, limits, storeOptions) {
  const prefix = freshPrefix();
  const store = redisStore({ client, prefix, ...PATIENT, ...storeOptions });
  const make = ([name, limit]) => [name, createLimiter({ name, store, limits: limit, onStoreError: 'throw' })];
  return { prefix, ...Object.fromEntries(Object.entries(limits).map(make)) };
}

/** Each record of a limiter, with the node that holds it. */
export async function placesOf(cluster, prefix, name) {
  const places = [];
  for (const node of cluster.nodes) {
    for (const record of await node.command('KEYS', `${prefix}:*}:${name}:*`)) {
      places.push({ node, record, key: record.slice(record.indexOf(`}:${name}:`) + name.length + 3) });
    }
  }
  return places;
}

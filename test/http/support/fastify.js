import Fastify from 'fastify';
import Fastify4_22 from 'fastify4-22';
import Fastify4_0 from 'fastify4-oldest';

/** The oldest that is allowed, the last whose `routeOptions` lack the route's config, and the newest. */
export const FASTIFIES = { 'Fastify 4.0': Fastify4_0, 'Fastify 4.22': Fastify4_22, 'Fastify 5': Fastify };

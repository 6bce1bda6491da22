// Compiled against dist/: the bundled declarations must still add the permit to each framework's request.
import express from 'express';
import Fastify from 'fastify';
import type { Permit } from 'headgate';
import { rateLimit as expressLimit } from 'headgate/express';
import { rateLimit as fastifyLimit } from 'headgate/fastify';
import { rateLimit as honoLimit } from 'headgate/hono';
import { rateLimit as koaLimit } from 'headgate/koa';
import { Hono } from 'hono';
import Koa from 'koa';

declare function isPermit<Given>(permit: Given & (0 extends 1 & Given ? never : Permit | undefined)): void;
const limits = '1/s';

express().use(expressLimit({ limits }), (req, _res) => isPermit(req.rateLimit));
Fastify()
  .register(fastifyLimit, { limits })
  .get('/', { config: { rateLimit: false } }, (request) => isPermit(request.rateLimit));
new Hono().use(honoLimit({ limits })).use(async (c) => isPermit(c.get('rateLimit')));
new Koa().use(koaLimit({ limits })).use((ctx) => isPermit(ctx.state.rateLimit));

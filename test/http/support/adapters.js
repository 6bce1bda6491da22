// The same small app in every framework. `server(stack, app)` puts one middleware for each set of options in `stack`
// before `app.handle(permit, header)`, which gives `{ status, body }`; the body is text or a Node stream.
import { createServer } from 'node:http';
import { pipeline, Readable } from 'node:stream';
import { createAdaptorServer } from '@hono/node-server';
import { All, Controller, Req, Res } from '@nestjs/common';
import express5 from 'express';
import express4 from 'express4';
import * as forExpress from 'headgate/express';
import * as forFastify from 'headgate/fastify';
import * as forHono from 'headgate/hono';
import * as forKoa from 'headgate/koa';
import { RateLimitModule } from 'headgate/nest';
import * as forNode from 'headgate/node';
import { rateLimitOf, withRateLimit } from 'headgate/web';
import { Hono } from 'hono';
import Koa from 'koa';
import { FASTIFIES } from './fastify.js';
import { decorated, nestServer, parameter } from './nest.js';

const nodeHeader = (request, name) => request.headers[name];

async function answerNode(app, req, res) {
  const { status, body } = await app.handle(req.rateLimit, (name) => req.headers[name]);
  res.statusCode = status;
  if (typeof body === 'string') res.end(body);
  else pipeline(body, res, () => {});
}

async function answerFastify(app, request, reply) {
  const { status, body } = await app.handle(request.rateLimit, (name) => request.headers[name]);
  return reply.code(status).send(body);
}

async function answerWeb(app, permit, request) {
  const { status, body } = await app.handle(permit, (name) => request.headers.get(name));
  return new Response(typeof body === 'string' ? body : Readable.toWeb(body), { status });
}

function failNode(app, error, res) {
  app.onError(error);
  res.statusCode = 500;
  res.end();
}

function failWeb(app, error) {
  app.onError(error);
  return new Response(null, { status: 500 });
}

const webServer = (fetch) => createAdaptorServer({ fetch, overrideGlobalObjects: false });
const trusting = (app, options) => (app.behindProxy ? { trustProxy: 1, ...options } : options);

const express = (create) => ({
  header: nodeHeader,
  refuse: (text, _req, res) => res.send(text),
  server(stack, app) {
    const routes = create().set('trust proxy', app.behindProxy && 1);
    for (const options of stack) routes.use(forExpress.rateLimit(options));
    routes.use((req, res, next) => answerNode(app, req, res).catch(next));
    routes.use((error, _req, res, _next) => failNode(app, error, res));
    return createServer(routes);
  },
});

/** Fastify 4.0 has an unhandled rejection of its own if a handler returns its reply and the stream then breaks. */
function answerFastifyByCallback(app, request, reply) {
  app
    .handle(request.rateLimit, (name) => request.headers[name])
    .then(({ status, body }) => void reply.code(status).send(body))
    .catch((error) => void reply.send(error));
}

const fastify = (Fastify, answer) => ({
  header: nodeHeader,
  refuse: (text, _request, reply) => reply.send(text),
  async server(stack, app) {
    const routes = Fastify({ trustProxy: app.behindProxy && '127.0.0.1' });
    for (const options of stack) await routes.register(forFastify.rateLimit, options);
    routes.addHook('onError', async (_request, _reply, error) => app.onError(error));
    routes.all('/', (request, reply) => answer(app, request, reply));
    await routes.ready();
    return routes.server;
  },
});

const nest = (platform) => ({
  header: nodeHeader,
  refuse: (text, _request, response) => response.send(text),
  server(stack, app) {
    const answer = platform === 'Express' ? answerNode : answerFastify;
    const Routes = decorated('Routes', [Controller()], {
      all: [All(), parameter(0, Req()), parameter(1, Res()), (request, response) => answer(app, request, response)],
    });
    const imports = stack.map((options) => RateLimitModule.forRoot(options));
    return nestServer(platform, { imports, controllers: [Routes] }, app);
  },
});

/** `hasNodeBindings` is false as on Bun, Deno and Workers, where the middleware sees only a Request and a Response. */
const hono = (hasNodeBindings) => ({
  header: (c, name) => c.req.header(name),
  refuse: (text, c) => c.text(text),
  server(stack, app) {
    const routes = new Hono().onError((error) => failWeb(app, error));
    const address = hasNodeBindings ? undefined : (c) => c.env.peer;
    for (const options of stack) routes.use(forHono.rateLimit({ address, ...trusting(app, options) }));
    routes.all('/', (c) => answerWeb(app, c.get('rateLimit'), c.req.raw));
    return webServer((request, env) =>
      routes.fetch(request, hasNodeBindings ? env : { peer: env.incoming.socket.remoteAddress }),
    );
  },
});

export const ADAPTERS = {
  'Express 4': express(express4),
  'Express 5': express(express5),
  'Fastify 4.0': fastify(FASTIFIES['Fastify 4.0'], answerFastifyByCallback),
  'Fastify 5': fastify(FASTIFIES['Fastify 5'], answerFastify),
  Koa: {
    header: nodeHeader,
    refuse(text, ctx) {
      ctx.body = text;
    },
    server(stack, app) {
      const routes = new Koa(app.behindProxy ? { proxy: true, maxIpsCount: 1 } : {}).on('error', app.onError);
      for (const options of stack) routes.use(forKoa.rateLimit(options));
      routes.use(async (ctx) => {
        Object.assign(ctx, await app.handle(ctx.state.rateLimit, (name) => ctx.headers[name]));
      });
      return createServer(routes.callback());
    },
  },
  'Hono on Node': hono(true),
  'Hono elsewhere': hono(false),
  node: {
    header: nodeHeader,
    refuse: (text, _req, res) => res.end(text),
    server(stack, app) {
      let listener = (req, res) => answerNode(app, req, res).catch((error) => failNode(app, error, res));
      for (const options of stack.toReversed()) {
        const [limit, inner] = [forNode.rateLimit(trusting(app, options)), listener];
        listener = (req, res) => limit(req, res, (error) => (error ? failNode(app, error, res) : inner(req, res)));
      }
      return createServer(listener);
    },
  },
  'Nest on Express': nest('Express'),
  'Nest on Fastify': nest('Fastify'),
  web: {
    header: (request, name) => request.headers.get(name) ?? undefined,
    refuse: (text) => new Response(text, { status: 429 }),
    server(stack, app) {
      const address = (_request, env) => env.incoming.socket.remoteAddress;
      const handler = stack.reduceRight(
        (inner, options) => withRateLimit(inner, { address, ...trusting(app, options) }),
        (request) => answerWeb(app, rateLimitOf(request), request),
      );
      return webServer((request, env) => handler(request, env).catch((error) => failWeb(app, error)));
    },
  },
};

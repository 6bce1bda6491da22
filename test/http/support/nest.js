import 'reflect-metadata';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';

/** What the compiler does for decorators. `methods` maps each name to its decorators and, last, its function. */
export function decorated(name, classDecorators, methods = {}) {
  const Class = { [name]: class {} }[name];
  for (const [method, list] of Object.entries(methods)) {
    const value = Object.defineProperty(list.at(-1), 'name', { value: method });
    const descriptor = { value, writable: true, configurable: true };
    Object.defineProperty(Class.prototype, method, descriptor);
    Reflect.defineMetadata('design:paramtypes', [], Class.prototype, method);
    for (const decorate of list.slice(0, -1)) decorate(Class.prototype, method, descriptor);
  }
  for (const decorate of classDecorators) decorate(Class);
  return Class;
}

/** A parameter's decorator as its method's. */
export const parameter = (index, decorate) => (target, method) => decorate(target, method, index);

/** An app that is ready to listen. `trust` is the platform's own proxy setting; `behindProxy` sets it for loopback. */
export async function nestApp(platform, metadata, { behindProxy = false, trust, onError, versioning } = {}) {
  const isExpress = platform === 'Express';
  const trustProxy = trust ?? (behindProxy && (isExpress ? 1 : '127.0.0.1'));
  const adapter = isExpress ? new ExpressAdapter() : new FastifyAdapter({ trustProxy });
  const logger = { log() {}, warn() {}, error: (error) => onError?.(error) };
  const app = await NestFactory.create(decorated('App', [Module(metadata)]), adapter, { logger, abortOnError: false });
  if (isExpress) app.set('trust proxy', trustProxy);
  if (versioning) app.enableVersioning(versioning);
  await app.init();
  if (!isExpress) await adapter.getInstance().ready();
  return app;
}

export const nestServer = async (...settings) => (await nestApp(...settings)).getHttpServer();

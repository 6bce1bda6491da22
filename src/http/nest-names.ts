// The names under which Nest's handlers are counted. They are stored, so each must be the same in every process.
import type { Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { useOfRouteName } from './core/routes.ts';
import type { Options } from './core/types.ts';

export const reflect = Reflect as unknown as { getMetadata<T>(key: string, target: object): T | undefined };

/** Where `@RateLimit` keeps its options. A string, so that it matches across the ES module and CommonJS builds. */
export const OPTIONS = 'headgate:options';

// Nest's own names for what `@Controller`, `@Version`, `RouterModule` and `@Query` set.
const PATH = 'path';
const HOST = 'host';
const VERSION = '__version__';
const MODULE_PATH = '__module_path__';
const RESOLVER = 'graphql:resolver_type';

/** A class or a method with `@RateLimit` options, in one of the places where the app serves it. */
export interface Mount {
  readonly owner: Type;
  /** The class or the method. */
  readonly target: Type | (() => unknown);
  /** Whether it belongs to a controller or a resolver, and not to some other provider. */
  readonly isServed: boolean;
  /** What `RouterModule` puts before its paths. */
  readonly prefix: string;
  name: string;
}

/** The name of a class or method that has no namesake. The path tells apart most controllers of one name. */
export function plainName(owner: Type, target: Mount['target']): string {
  const path = reflect.getMetadata<string | string[]>(PATH, owner) ?? '';
  return `${owner.name}(${path})${target === owner ? '' : `.${target.name}`}`;
}

/** All of an app's mounts. Only those that would share a count have more than their plain name. */
export function findMounts(modules: ModulesContainer): Mount[] {
  const mounts = [...modules.values()].flatMap(({ metatype, controllers, providers }) => {
    const prefix =
      reflect.getMetadata<string>(MODULE_PATH + modules.applicationId, metatype) ??
      reflect.getMetadata<string>(MODULE_PATH, metatype);
    return [
      ...[...controllers.values()].flatMap((controller) => mountsOf(controller.metatype, true, prefix)),
      ...[...providers.values()].flatMap((provider) => mountsOf(provider.metatype, false)),
    ];
  });
  const namesakes = new Map<string, Mount[]>();
  for (const mount of mounts) {
    const use = useOfRouteName(reflect.getMetadata(OPTIONS, mount.target) as Options<unknown[]>);
    if (use === undefined) continue;
    const claim = `${use} ${mount.name}`;
    const group = namesakes.get(claim) ?? [];
    // A class that two modules list is still one route, unless they have prefixes of their own.
    if (!group.some((other) => isSameRoute(other, mount))) namesakes.set(claim, [...group, mount]);
  }
  for (const group of namesakes.values()) if (group.length > 1) tellApart(group);
  return mounts;
}

/** Of one target's mounts, the one that serves a request. */
export function mountServing(mounts: readonly Mount[], request: RoutedRequest | undefined): Mount {
  if (mounts.length === 1) return mounts[0];
  const pattern = `${request?.route?.path ?? request?.routeOptions?.url ?? request?.routerPath}/`;
  let serving: Mount | undefined;
  for (const mount of mounts) {
    const paths = [reflect.getMetadata<string | string[]>(PATH, mount.owner) ?? ''].flat();
    const fits = paths.some((path) => pattern.includes(`/${mount.prefix}/${path}/`.replace(/\/+/g, '/')));
    if (fits && (serving === undefined || mount.prefix.length > serving.prefix.length)) serving = mount;
  }
  return serving ?? mounts[0];
}

/** Where Express, Fastify and early Fastify 4 keep the pattern of a request's route. */
interface RoutedRequest {
  route?: { path?: string };
  routeOptions?: { url?: string };
  routerPath?: string;
}

function mountsOf(metatype: unknown, isController: boolean, prefix = ''): Mount[] {
  if (typeof metatype !== 'function') return [];
  const owner = metatype as Type;
  const methods = methodsOf(owner);
  const isServed = isController || methods.some((method) => reflect.getMetadata(RESOLVER, method));
  return [owner, ...methods]
    .filter((target) => reflect.getMetadata(OPTIONS, target))
    .map((target) => ({ owner, target, isServed, prefix, name: plainName(owner, target) }));
}

/** Its own and those that it inherits. No getter is run. */
function methodsOf(owner: Type): (() => unknown)[] {
  const members = new Map<string, unknown>([['constructor', undefined]]);
  for (let layer = owner.prototype; layer && layer !== Object.prototype; layer = Object.getPrototypeOf(layer)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(layer))) {
      if (!members.has(name)) members.set(name, value);
    }
  }
  return [...members.values()].filter((member): member is () => unknown => typeof member === 'function');
}

function isSameRoute(a: Mount, b: Mount): boolean {
  return a.owner === b.owner && a.target === b.target && a.prefix === b.prefix;
}

/** By prefix, host and version, which outlast a reordering of the app; where those are equal too, by order. */
function tellApart(namesakes: readonly Mount[]): void {
  const uses = new Map<string, number>();
  for (const mount of namesakes) {
    const { owner, target, prefix } = mount;
    const version = reflect.getMetadata(VERSION, target) ?? reflect.getMetadata(VERSION, owner);
    const traits = Object.entries({ prefix, host: reflect.getMetadata(HOST, owner), version })
      .filter(([, value]) => value)
      .map(([trait, value]) => `${trait}=${[value].flat().map(String)}`);
    const name = [mount.name, ...traits].join(' ');
    const number = (uses.get(name) ?? 0) + 1;
    uses.set(name, number);
    mount.name = number === 1 ? name : `${name} #${number}`;
  }
}

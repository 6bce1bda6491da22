import type { ExecutionContext, OnModuleInit } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import type { Gate } from './core/gate.ts';
import type { Routes } from './core/routes.ts';
import type { Options } from './core/types.ts';
import { findMounts, type Mount, mountServing, OPTIONS, plainName, reflect } from './nest-names.ts';

/** The token of `HandlerGates`. A string, so that it matches across the ES module and CommonJS builds. */
export const ROUTES = 'headgate:routes';

/** A call meets each set of options once, however many times the guard is bound to it. */
const decidedByRoute = new WeakSet<ExecutionContext>();

/** Finds the gate of a handler: its own, or else its class's, or else the module's. */
export class HandlerGates<Args extends unknown[]> implements OnModuleInit {
  readonly #routes: Routes<Args>;
  readonly #modules: ModulesContainer | undefined;
  readonly #decidedByApp = new WeakSet<ExecutionContext>();
  readonly #gates = new WeakMap<Mount, Gate<Args>>();
  readonly #mountsByClass = new WeakMap<object, Map<object, Mount[]>>();
  #appMounts: readonly Mount[] | undefined;

  constructor(routes: Routes<Args>, modules: ModulesContainer | undefined) {
    this.#routes = routes;
    this.#modules = modules;
  }

  /** Makes every gate, so that a mistake stops the app from starting. */
  onModuleInit(): void {
    if (this.#modules === undefined) return;
    const mounts = this.#allMounts();
    if (mounts.length === 0) this.#routes.checkAppAlone();
    // Of several registrations, only the one whose guard runs first reads a handler's options.
    if ([...this.#modules.values()].filter(({ providers }) => providers.has(ROUTES)).length > 1) return;
    for (const mount of mounts) if (mount.isServed) this.#gateAt(mount);
  }

  gateOf(context: ExecutionContext): Gate<Args> | undefined {
    const [owner, handler] = [context.getClass(), context.getHandler() as () => unknown];
    const target = reflect.getMetadata(OPTIONS, handler) === undefined ? owner : handler;
    const options = reflect.getMetadata<Options<Args> | false>(OPTIONS, target);
    if (options === false) return this.#routes.unlimitedGate;
    const decided = options === undefined ? this.#decidedByApp : decidedByRoute;
    if (decided.has(context)) return undefined;
    decided.add(context);
    if (options === undefined) return this.#routes.appGate;
    return this.#gateAt(mountServing(this.#mountsOf(owner, target), context.getArgByIndex(0)));
  }

  #gateAt(mount: Mount): Gate<Args> {
    let gate = this.#gates.get(mount);
    if (gate === undefined) {
      gate = this.#routes.gateFor(mount.name, reflect.getMetadata(OPTIONS, mount.target) as Options<Args>);
      this.#gates.set(mount, gate);
    }
    return gate;
  }

  #mountsOf(owner: Mount['owner'], target: Mount['target']): Mount[] {
    const byTarget = this.#mountsByClass.get(owner) ?? new Map<object, Mount[]>();
    let mounts = byTarget.get(target);
    if (mounts === undefined) {
      mounts = this.#allMounts().filter((mount) => mount.owner === owner && mount.target === target);
      // Such as a resolver that a factory made, or one from a module that was loaded later.
      if (mounts.length === 0) mounts = [{ owner, target, isServed: true, prefix: '', name: plainName(owner, target) }];
      this.#mountsByClass.set(owner, byTarget.set(target, mounts));
    }
    return mounts;
  }

  /** Not found in the constructor, when `RouterModule` may have yet to set its prefixes. */
  #allMounts(): readonly Mount[] {
    this.#appMounts ??= this.#modules ? findMounts(this.#modules) : [];
    return this.#appMounts;
  }
}

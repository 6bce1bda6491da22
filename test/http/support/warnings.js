import { vi } from 'vitest';

/** Spies on warnings. A copy of the package that is imported after this has given none yet. */
export function freshWarnings() {
  vi.resetModules();
  return vi.spyOn(console, 'warn').mockImplementation(() => {});
}

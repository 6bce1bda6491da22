/** Keeps a type parameter from being inferred here. It stands in for the built-in one, which needs TypeScript 5.4. */
export type NoInfer<T> = [T][T extends unknown ? 0 : never];

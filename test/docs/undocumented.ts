interface Options {
  /** Has one. */
  describedOption: number;
  bareOption: number;
}

/** Has one. */
export declare function describedFunction(options: Options): void;

export declare function bareFunction(): void;

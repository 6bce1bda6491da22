// A store's URL may hold a password, so no message quotes one, even when it is given in the wrong place.

const URL_ARGUMENT = /^(?!--store=)(-[\w-]+=)?(rediss?|valkeys?|postgres(ql)?)(\+\w+)?:\/\//i;

/** Whether a URL stands where it would be taken for a name or a file, and then printed. */
export function hasStrayUrl(args: readonly string[]): boolean {
  const beforeLiterals = args.includes('--') ? args.slice(0, args.indexOf('--')) : args;
  return beforeLiterals.some((arg, index) => URL_ARGUMENT.test(arg) && args[index - 1] !== '--store');
}

/** For commander's messages, which quote an argument whole, as in `--token=…`. */
export function withoutSecrets(message: string): string {
  return message.replace(/(:\/\/|(?<=^unknown option '[^=]*)=).*'/s, "$1…'");
}

/** Why a line gave no request. */
export class Skip {
  readonly reason: string;
  /** What to do if a whole file is like this. There is none where the line was understood. */
  readonly advice: string | undefined;

  constructor(reason: string, advice?: string) {
    this.reason = reason;
    this.advice = advice;
  }
}

export const MAX_LINE_BYTES = 1024 * 1024;

const FORMATS_ADVICE =
  'headgate reads the access logs of nginx, Apache, Caddy, Traefik, HAProxy, Envoy, AWS ALB, IIS and CloudFront. ' +
  'Give any other as JSON lines, or as CSV with a heading row, and name its fields, as in ' +
  '--field time=when --field address=who.';

export const UNKNOWN_FORMAT = new Skip('not in a known format', FORMATS_ADVICE);
export const OTHER_FORMAT = new Skip(
  'not in the format that --format names',
  'Leave out --format, and the format of each line is recognised.',
);
export const CUT_SHORT = new Skip('cut short', FORMATS_ADVICE);
export const TOO_LONG = new Skip(
  'longer than 1 MB',
  "A log has one request on each line. For a list inside a JSON object, pipe it in through jq -c '.NAME[]'.",
);
export const BAD_JSON = new Skip(
  'not one whole JSON object',
  'A JSON log has one object on each line, or is one array of them. To find the mistake, pipe it through jq.',
);
export const EXTRA_COLUMNS = new Skip(
  'more columns than the heading',
  'Put quotes round each value that holds the separator.',
);
export const NO_TIME = new Skip('no time', 'Name the field that has it, as in --field time=when.');
export const BAD_TIME = new Skip(
  'a time that cannot be read',
  'Write times as 2026-03-01T12:00:00Z, or as seconds or milliseconds since 1970. If another field has the time, ' +
    'name it, as in --field time=when.',
);
export const AMBIGUOUS_DATE = new Skip(
  'a date that may have the day or the month first',
  'Write the year first, as in 2026-03-01 12:00:00.',
);
export const NO_ADDRESS = new Skip(
  'no client address',
  "Name the field that has it, as in --field address=who. Envoy's default log has one only with use_remote_address: true.",
);
export const BAD_ADDRESS = new Skip(
  'a client that is not an IP address',
  'Log addresses in place of host names. If another field has the address, name it, as in --field address=who.',
);
export const OTHER_OUTPUT = new Skip('other output of the server', 'Turn on its access log, and give that.');
export const NOT_HTTP = new Skip('not an HTTP request');
export const LATE = new Skip('too far out of order');
export const STRAY_TIME = new Skip('a time over a year from all the others');

// What the fields of JSON, CSV and W3C logs are usually called, and what `--field` calls them.

import { HeadgateError } from '../../../errors.ts';
import { describe } from '../../../limits/check.ts';

/** What a field holds: a part of the request, `header:NAME` or `value:NAME`. */
export type Role = string;

export interface Field {
  role: Role;
  /** Where several fields have one role, the lowest that is filled wins. */
  rank: number;
}

/** The best name first. Letter case and punctuation do not count, so `client.ip` is `clientIP` too. */
const USUAL_NAMES: Record<Role, string> = {
  time: `StartUTC StartLocal start_time EdgeStartTimestamp request_creation_time msec timestamp_ms timestamp ts time
    time_iso8601 time_local datetime time_utc timestamp_utc event_time requestTimeEpoch TimeGenerated created_at`,
  date: 'date',
  address: `request.client_ip ClientHost client_ip client.address client_addr c-ip remote_addr remote_ip remote_address
    request.remote_ip request.remote_addr req.remoteAddress req.ip request.ip httpRequest.remoteIp http.client_ip
    network.client.ip downstream_remote_address source.ip source.address src_ip ip ip_address address addr client
    remote remote_host`,
  method: `method request_method http_method cs-method req.method httpRequest.requestMethod http.request.method
    ClientRequestMethod verb`,
  path: `request_uri ClientRequestURI url.original req.originalUrl req.url http.target RequestPath uri url request_url
    httpRequest.requestUrl http.url url.full path url.path http.path req.path cs-uri cs-uri-stem ClientRequestPath
    target endpoint`,
  query: 'query query_string args url.query cs-uri-query',
  request: 'request request_line http_request',
  status: `status status_code DownstreamStatus response_code response_status http_status http.status_code sc-status
    res.statusCode response.status_code httpRequest.status http.response.status_code EdgeResponseStatus
    elb_status_code code`,
  'header:host': `x-host-header http_host request.host req.host req.hostname ClientRequestHost authority cs-host host
    vhost url.domain domain server_name`,
  'header:user-agent': `user_agent http_user_agent user_agent.original httpRequest.userAgent request_User-Agent
    ClientRequestUserAgent ua agent`,
  'header:referer': 'referer referrer http_referer http_referrer httpRequest.referer ClientRequestReferer',
  'header:x-forwarded-for': 'x-forwarded-for http_x_forwarded_for forwarded_for xff',
  'header:cookie': 'cookie',
  'value:user': 'remote_user user user_id username ClientUsername cs-username',
};

const SHORT_HEADERS = ['host', 'user-agent', 'referer', 'x-forwarded-for'];
const PARTS = ['time', 'date', 'address', 'method', 'path', 'query', 'request', 'status'];
const NAMED_ROLE = /^(?:header:[\w.~-]+|value:.+)$/;

/** A header as loggers of JSON, nginx, Traefik and the W3C write its name. */
const HEADER_NAME = /^(?:(?:(?:request|req|http)[._])?headers\.(.+)|http_(.+)|request_([A-Z].*)|cs\((.+)\)|([xX]-.+))$/;

const plain = (name: string): string => name.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');

const USUAL_FIELDS = new Map<string, Field>(
  Object.entries(USUAL_NAMES).flatMap(([role, names]) =>
    names.split(/\s+/).map((name, rank) => [plain(name), { role, rank }] as const),
  ),
);

export class FieldNames {
  /** The name that `--field` gives each role. */
  readonly given = new Map<Role, string>();
  /** The roles whose given name a log has had. */
  readonly found = new Set<Role>();

  constructor(flags: readonly string[]) {
    for (const flag of flags) {
      const [, what = '', name] = /^([^=]+)=(.+)$/s.exec(flag) ?? [];
      const lower = what.startsWith('value:') ? what : what.toLowerCase();
      const role = SHORT_HEADERS.includes(lower) ? `header:${lower}` : lower;
      if (!PARTS.includes(role) && !NAMED_ROLE.test(role)) {
        throw new HeadgateError(
          'INVALID_CONFIG',
          `--field is ${describe(flag)}, but must be WHAT=NAME, as in --field address=client.ip. WHAT is one of ` +
            `${[...PARTS, ...SHORT_HEADERS].join(', ')}, header:NAME or value:NAME.`,
        );
      }
      this.given.set(role, name);
    }
  }

  /** The roles of the field called `name`. Nested fields are joined by dots. */
  fieldsOf(name: string): Field[] {
    const fields = this.rolesGivenTo(name).map((role) => ({ role, rank: 0 }));
    const usual = USUAL_FIELDS.get(plain(name)) ?? headerField(name);
    // A usual name must not stand in for the one that was asked for.
    return usual === undefined || this.given.has(usual.role) ? fields : [...fields, usual];
  }

  rolesGivenTo(name: string): Role[] {
    const roles: Role[] = [];
    for (const [role, given] of this.given) {
      if (given.toLowerCase() !== name.toLowerCase()) continue;
      roles.push(role);
      this.found.add(role);
    }
    return roles;
  }
}

function headerField(name: string): Field | undefined {
  const header = HEADER_NAME.exec(name)?.slice(1).find(Boolean);
  // The header itself is a better witness than a field such as `host`, which may name the machine.
  return header === undefined ? undefined : { role: `header:${header.toLowerCase().replaceAll('_', '-')}`, rank: 0.5 };
}

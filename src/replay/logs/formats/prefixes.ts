import type { Format } from './format.ts';

const ISO_TIME = String.raw`\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-]\d\d:?\d\d)`;
const PRIORITY = String.raw`<\d{1,3}>`;
const TAG = String.raw`[\w./@-]+(?:\[\d+\])?: `;

/** Kubernetes' files: the stream, and whether the line is partial or full. */
const CRI = new RegExp(`^${ISO_TIME} (stdout|stderr) ([PF])(?: |$)`);

/** Caddy's console format has the time, in UTC, the level, the logger and the message before its JSON. */
const CADDY_CONSOLE = /^(\d{4}\/\d\d\/\d\d [\d:.]+)\t\S+\t(http\.[\w.]+)\t[^\t]*\t\{/;

const PREFIX = new RegExp(
  `^(?:${[
    // Spaces, colours, the mark that starts a joined file, and the zeros that logrotate's copytruncate can leave.
    String.raw`(?:[\s\0]|\x1b\[[\d;]*m)+`,
    // Syslog by RFC 5424: time, host, program, process, message id and structured data.
    String.raw`${PRIORITY}1 \S+ \S+ \S+ \S+ \S+ (?:-|(?:\[[^\]]*\])+) `,
    // Syslog by RFC 3164, rsyslog's files and journalctl.
    String.raw`(?:${PRIORITY})?(?:[A-Z][a-z]{2} [ \d]?\d [\d:.]{8,15}|${ISO_TIME}) (?:\S+ )??${TAG}`,
    String.raw`${PRIORITY}|[\w-]+\[\d+\]: `,
    // docker compose logs, and docker service logs.
    String.raw`[\w.@-]+ +\|(?:\x1b\[0m)? `,
    // kubectl logs --prefix, and --timestamps there or in Docker.
    String.raw`\[pod/\S+\] |${ISO_TIME} `,
    // grep, given several files.
    String.raw`(?![\d.]+:)[\w./-]+[._-](?:log|gz|\d+):`,
  ].join('|')})`,
);

/** Takes off one thing that a collector put before the server's own line. */
export const prefixed: Format = () => (line) => {
  const cri = CRI.exec(line);
  if (cri !== null) return { inner: line.slice(cri[0].length), stream: cri[1], isPartial: cri[2] === 'P' };
  const caddy = CADDY_CONSOLE.exec(line);
  if (caddy !== null) return { inner: `{"ts":"${caddy[1]}Z","logger":"${caddy[2]}",${line.slice(caddy[0].length)}` };
  const prefix = PREFIX.exec(line);
  return prefix === null ? undefined : { inner: line.slice(prefix[0].length) };
};

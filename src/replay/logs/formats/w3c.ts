import { Entry } from '../entry.ts';
import { CUT_SHORT, EXTRA_COLUMNS } from '../reasons.ts';
import { unescapePercents } from './escapes.ts';
import type { Field } from './field-names.ts';
import type { Format } from './format.ts';
import { FieldRecord } from './record.ts';

interface Column {
  fields: Field[];
  unescape(text: string): string;
}

const DIRECTIVE = /^#(?:Software|Version|Date|Start-Date|End-Date|Remark|Fields):/;
const ROW_START = /^\d{4}-\d\d-\d\d[ \t]/;
/** Headers in which a plus is more likely a space than itself. */
const SPACED = /^(?:cs\((?:User-Agent|Cookie)\)|(?:cs\()?X-Forwarded-For\)?|cs-username)$/i;

/** The W3C extended format of IIS and CloudFront. Its `#Fields` line may come again, with other fields. */
export const w3c: Format = ({ names, times }) => {
  let columns: Column[] = [];
  let isCloudFront = false;
  let durationAt = -1;
  let startsWithDate = false;

  function readHeading(headings: string[]): void {
    isCloudFront = headings.some((name) => name.startsWith('x-edge-'));
    durationAt = headings.indexOf('time-taken');
    startsWithDate = headings[0] === 'date';
    columns = headings.map((name) => ({ fields: names.fieldsOf(name), unescape: unescaperOf(name, isCloudFront) }));
  }

  return (line) => {
    if (DIRECTIVE.test(line)) {
      if (line.startsWith('#Fields:')) readHeading(line.slice('#Fields:'.length).trim().split(/\s+/));
      return 'heading';
    }
    if (columns.length === 0 || (startsWithDate && !ROW_START.test(line))) return undefined;
    const cells = line.includes('\t') ? line.split('\t') : line.trimEnd().split(' ');
    if (cells.length < columns.length) return startsWithDate ? CUT_SHORT : undefined;
    // Between spaces, a further value may be the second half of any other.
    if (cells.length > columns.length && !line.includes('\t')) return startsWithDate ? EXTRA_COLUMNS : undefined;
    const record = new FieldRecord();
    columns.forEach((column, index) => {
      if (column.fields.length > 0) record.add(column.fields, column.unescape(cells[index]));
    });
    const entry = record.toEntry(isCloudFront ? 'CloudFront' : 'W3C', times, 'Z');
    if (entry instanceof Entry) {
      entry.timeMs = times.startOf(entry.timeMs, Number(cells[durationAt]) * (isCloudFront ? 1000 : 1));
    }
    return entry;
  };
};

function unescaperOf(name: string, isCloudFront: boolean): Column['unescape'] {
  if (!isCloudFront) return SPACED.test(name) ? (text) => text.replaceAll('+', ' ') : (text) => text;
  // No client can send a space in a target.
  if (name.startsWith('cs-uri')) return (text) => unescapePercents(text).replaceAll(' ', '%20');
  // Older logs escape a space twice.
  return SPACED.test(name) ? (text) => unescapePercents(text).replaceAll('%20', ' ') : unescapePercents;
}

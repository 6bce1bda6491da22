import { Entry } from '../entry.ts';
import { CUT_SHORT, EXTRA_COLUMNS } from '../reasons.ts';
import { cloudFrontUnescaperOf, isCloudFrontField, SPACED } from './cloudfront.ts';
import type { Field } from './field-names.ts';
import type { Format } from './format.ts';
import { FieldRecord } from './record.ts';

interface Column {
  fields: Field[];
  unescape(text: string): string;
}

const DIRECTIVE = /^#(?:Software|Version|Date|Start-Date|End-Date|Remark|Fields):/;
const ROW_START = /^\d{4}-\d\d-\d\d[ \t]/;

/** The W3C extended format of IIS and CloudFront. Its `#Fields` line may come again, with other fields. */
export const w3c: Format = ({ names, times }) => {
  let columns: Column[] = [];
  let isCloudFront = false;
  let durationAt = -1;
  let startsWithDate = false;

  function readHeading(headings: string[]): void {
    isCloudFront = headings.some(isCloudFrontField);
    durationAt = headings.indexOf('time-taken');
    startsWithDate = headings[0] === 'date';
    const unescaperOf = isCloudFront ? cloudFrontUnescaperOf : iisUnescaperOf;
    columns = headings.map((name) => ({ fields: names.fieldsOf(name), unescape: unescaperOf(name) }));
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

function iisUnescaperOf(name: string): Column['unescape'] {
  return SPACED.test(name) ? (text) => text.replaceAll('+', ' ') : (text) => text;
}

import { CUT_SHORT, EXTRA_COLUMNS } from '../reasons.ts';
import type { Field, FieldNames } from './field-names.ts';
import type { Format } from './format.ts';
import { FieldRecord } from './record.ts';

interface Table {
  separator: string;
  columns: Field[][];
}

const SEPARATORS = [',', ';', '\t', '|'];
const MAX_HEADING_LENGTH = 16_384;
/** Spares the rows a search for names. */
const LIKE_A_TIME = /\d\d:\d\d|\d{9}/;
const EXCEL_NOTE = /^sep=.$/;
const EMPTY_ROW = /^[,;|\s"]*$/;

/** Rows under a heading that names a time and an address. Another heading may follow, as when files are joined. */
export const csv: Format = (file) => {
  let table: Table | undefined;
  return (line) => {
    if (line.length <= MAX_HEADING_LENGTH && !LIKE_A_TIME.test(line)) {
      const next = tableUnder(line, file.names);
      table = next ?? table;
      if (next !== undefined || EXCEL_NOTE.test(line) || EMPTY_ROW.test(line)) return 'heading';
    }
    if (table === undefined || !line.includes(table.separator)) return undefined;
    const { columns, separator } = table;
    const cells = cellsOf(line, separator);
    if (cells === undefined) return 'unfinished';
    // Some programs leave out the empty cells at the end of a row.
    if (cells.length < columns.length && file.isUnended) return CUT_SHORT;
    if (cells.slice(columns.length).some((cell) => cell !== '')) return EXTRA_COLUMNS;
    const record = new FieldRecord();
    columns.forEach((fields, index) => {
      record.add(fields, cells[index] ?? '');
    });
    return record.toEntry('CSV', file.times);
  };
};

function tableUnder(line: string, names: FieldNames): Table | undefined {
  for (const separator of SEPARATORS) {
    if (!line.includes(separator)) continue;
    const columns = (cellsOf(line, separator) ?? []).map((name) => names.fieldsOf(name));
    const has = (...roles: string[]): boolean => columns.flat().some(({ role }) => roles.includes(role));
    if (has('time', 'date') && has('address', 'header:x-forwarded-for')) return { separator, columns };
  }
  return undefined;
}

/** The cells of a row, trimmed. `undefined` if it ends inside quotes. */
function cellsOf(line: string, separator: string): string[] | undefined {
  const cells: string[] = [];
  for (let at = 0; at <= line.length; ) {
    while (line[at] === ' ') at++;
    let quoted = '';
    if (line[at] === '"') {
      let close = line.indexOf('"', at + 1);
      while (close >= 0 && line[close + 1] === '"') close = line.indexOf('"', close + 2);
      if (close < 0) return undefined;
      quoted = line.slice(at + 1, close).replaceAll('""', '"');
      at = close + 1;
    }
    const next = line.indexOf(separator, at);
    const end = next < 0 ? line.length : next;
    cells.push((quoted + line.slice(at, end)).trim());
    at = end + 1;
  }
  return cells;
}

import type { Style } from './terminal.ts';
import { printable } from './text.ts';
import { widthOf } from './width.ts';

export type Column = string | { title: string; align: 'left' | 'right' };

/** One long cell pushes its own row out, not the whole column. */
const MAX_PADDED_WIDTH = 60;

/** Aligned columns under a header. Cells are escaped here. */
export function table(style: Style, columns: readonly Column[], rows: readonly (readonly string[])[]): string {
  const titles = columns.map((column) => (typeof column === 'string' ? column : column.title));
  const cells = [titles, ...rows].map((row) => row.map(printable));
  const widths = columns.map((_, index) =>
    cells.reduce((widest, row) => Math.max(widest, Math.min(widthOf(row[index]), MAX_PADDED_WIDTH)), 0),
  );
  const pad = (cell: string, index: number): string => {
    const column = columns[index];
    const gap = ' '.repeat(Math.max(0, widths[index] - widthOf(cell)));
    return typeof column !== 'string' && column.align === 'right' ? gap + cell : cell + gap;
  };
  const [header, ...lines] = cells.map((row) => row.map(pad).join('  ').trimEnd());
  return [style.bold(header), ...lines].join('\n');
}

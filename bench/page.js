// The figures in docs/performance.md: a heading for each section, the command that measures it, and its tables.
const FIGURES = /(<!-- figures: written by npm run bench -->\n)([\s\S]*)(<!-- end of figures -->)/;
const SECTION = /^.*\n\n`npm run bench -- (\S+)`\n\n([\s\S]*)$/;

export const NOT_MEASURED = 'Not measured: this section failed in the latest run.';

const isRow = (line) => line.startsWith('|');
const cellsOf = (line) =>
  line
    .split(/(?<!\\)\|/)
    .slice(1, -1)
    .map((cell) => cell.trim());

/** Targets are for contributors: a column named Target, a note such as "(target: 50 ms)", and bold for a miss. */
export function withoutTargets(tables) {
  let targetColumn;
  const lines = tables.split('\n').map((line, index, all) => {
    if (!isRow(line)) return line;
    const cells = cellsOf(line.replaceAll(/ \(target\b[^)]*\)|\*\*/g, ''));
    if (index === 0 || !isRow(all[index - 1])) targetColumn = cells.indexOf('Target');
    return `| ${cells.filter((_, column) => column !== targetColumn).join(' | ')} |`;
  });
  return lines.join('\n');
}

/** Each section's tables, by its id. */
export function tablesIn(page) {
  const sections = FIGURES.exec(page)[2].split(/^### /m);
  return new Map(sections.flatMap((text) => (SECTION.test(text) ? [SECTION.exec(text.trim()).slice(1)] : [])));
}

/** The page with new tables for the section of this id. The others keep theirs, and all stand in the order of `sections`. */
export function withSection(page, { machine, sections }, id, tables) {
  const byId = tablesIn(page).set(id, withoutTargets(tables));
  const parts = sections
    .filter((section) => byId.has(section.id))
    .map((section) => `### ${section.title}\n\n\`npm run bench -- ${section.id}\`\n\n${byId.get(section.id)}`);
  return page.replace(FIGURES, (_, start, _old, end) => `${start}\n${[machine, ...parts].join('\n\n')}\n\n${end}`);
}

/** The rows of the first of these tables, each as its cells by their column's title. */
export function rowsOf(tables = '') {
  const [header, , ...rows] = tables.split('\n\n')[0].split('\n').filter(isRow).map(cellsOf);
  return rows.map((cells) => Object.fromEntries(cells.map((cell, column) => [header[column], cell])));
}

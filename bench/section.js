// Measures one section, in a process of its own, and sends its tables to the report.
import { SECTIONS } from './report.js';
import { SETTINGS } from './settings.js';
import { speedTable, withRatios } from './tables.js';

process.on('disconnect', () => process.exit(1));
const section = SECTIONS.find(({ id }) => id === process.argv[2]);
const { makeTable, measureSpeed } = section;
const tables = makeTable ? await makeTable() : speedTable(withRatios(await measureSpeed(section, SETTINGS)));
process.send(tables, () => process.exit());

import { join } from 'node:path';
import ts from 'typescript';
import { ENTRIES } from '../entries.js';
import { ROOT } from '../setup/run.js';
import { parseMarkdown } from './markdown.js';

const ENDINGS = { ts: 'ts', typescript: 'ts', js: 'js', javascript: 'js', mjs: 'js', cjs: 'cjs' };

export const { options: COMPILER_OPTIONS } = ts.convertCompilerOptionsFromJson(
  {
    strict: true,
    target: 'es2022',
    lib: ['es2023', 'esnext.disposable'],
    types: ['node'],
    module: 'nodenext',
    moduleDetection: 'force',
    checkJs: true,
    experimentalDecorators: true,
    allowImportingTsExtensions: true,
    noEmit: true,
    skipLibCheck: true,
    paths: Object.fromEntries(Object.entries(ENTRIES).map(([entry, source]) => [entry, [join(ROOT, source)]])),
  },
  ROOT,
);

/** Compiles every sample of the pages `{ path, text }` as a module of its own. Returns a message for each error. */
export function sampleErrors(pages) {
  const samples = new Map();
  for (const { path, text } of pages) {
    for (const { language, firstLine, code } of parseMarkdown(text).blocks) {
      if (!Object.hasOwn(ENDINGS, language)) continue;
      const fileName = join(ROOT, `${path}.${firstLine}.${ENDINGS[language]}`).replaceAll('\\', '/');
      samples.set(fileName, { path, firstLine, code });
    }
  }

  const host = ts.createCompilerHost(COMPILER_OPTIONS);
  host.getCurrentDirectory = () => ROOT;
  host.readFile = (fileName) => samples.get(fileName)?.code ?? ts.sys.readFile(fileName);
  const program = ts.createProgram([...samples.keys()], COMPILER_OPTIONS, host);

  return [...samples].flatMap(([fileName, { path, firstLine }]) => {
    const file = program.getSourceFile(fileName);
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map((error) => {
      const { line, character } = file.getLineAndCharacterOfPosition(error.start ?? 0);
      return `${path}:${firstLine + line}:${character + 1}: ${ts.flattenDiagnosticMessageText(error.messageText, '\n')}`;
    });
  });
}

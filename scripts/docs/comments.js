import { relative, resolve } from 'node:path';
import ts from 'typescript';
import { ROOT } from '../setup/run.js';
import { COMPILER_OPTIONS } from './samples.js';

// These files only describe other libraries' objects, which have their own docs.
const FOREIGN = /\/node_modules\/|\/clients(\/|\.ts)|\/sqlite\/connection\.ts/;

/** Returns a message for each export of `files`, and each option or field that one leads to, that has no doc comment. */
export function missingComments(files) {
  const paths = files.map((file) => resolve(ROOT, file));
  const program = ts.createProgram(paths, COMPILER_OPTIONS);
  const checker = program.getTypeChecker();
  const seen = new Set();
  const problems = new Set();
  const isOurs = (node) => !FOREIGN.test(node.getSourceFile().fileName);
  const isHidden = (node) =>
    (node.name !== undefined && !ts.isIdentifier(node.name)) ||
    (ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier) !== 0 ||
    ts.getJSDocTags(node).some(({ tagName }) => tagName.text === 'internal');

  function visitSymbol(symbol) {
    const [node] = symbol.declarations ?? [];
    if (node === undefined || seen.has(node) || !isOurs(node) || isHidden(node)) return;
    seen.add(node);
    if (symbol.getDocumentationComment(checker).length === 0) {
      const file = node.getSourceFile();
      const { line } = file.getLineAndCharacterOfPosition(node.getStart());
      problems.add(`${relative(ROOT, file.fileName)}:${line + 1}: ${symbol.name} is public, and has no doc comment.`);
    }
    if (symbol.flags & ts.SymbolFlags.Type) visitType(checker.getDeclaredTypeOfSymbol(symbol));
    if (symbol.flags & ts.SymbolFlags.Value) visitType(checker.getTypeOfSymbol(symbol));
  }

  function visitType(type) {
    if (seen.has(type)) return;
    seen.add(type);
    if (type.isUnionOrIntersection()) return type.types.forEach(visitType);
    if (!(type.flags & ts.TypeFlags.Object)) return;
    if (type.objectFlags & ts.ObjectFlags.Reference) checker.getTypeArguments(type).forEach(visitType);
    checker.getPropertiesOfType(type).forEach(visitSymbol);
    for (const signature of type.getCallSignatures()) {
      if (signature.declaration === undefined || !isOurs(signature.declaration)) continue;
      for (const parameter of signature.parameters) visitType(checker.getTypeOfSymbol(parameter));
      visitType(signature.getReturnType());
    }
  }

  for (const path of paths) {
    for (const symbol of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)))) {
      visitSymbol(symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
    }
  }
  return [...problems];
}

// Finds the conditions in a method's TypeScript source, and notes which ways each has gone.
import { readFileSync } from 'node:fs';
import { basename, dirname, resolve } from 'node:path';
import ts from 'typescript';

const { AmpersandAmpersandToken, BarBarToken } = ts.SyntaxKind;
const isLogical = (node) =>
  ts.isBinaryExpression(node) && [AmpersandAmpersandToken, BarBarToken].includes(node.operatorToken.kind);

/** The simplest parts of every condition under `node`: `a && (b || c)` has three. */
function conditionsIn(node, isCondition = false) {
  if (isLogical(node)) return [node.left, node.right].flatMap((side) => conditionsIn(side, true));
  if (ts.isParenthesizedExpression(node)) return conditionsIn(node.expression, isCondition);
  if (isCondition) return [node];
  const own = ts.isIfStatement(node) || ts.isWhileStatement(node) ? node.expression : node.condition;
  return node.getChildren().flatMap((child) => conditionsIn(child, child === own));
}

/** Puts a copy with probes in the place of a method. Gives a function that lists the branches not yet taken. */
export async function watchMethod(path, className, methodName) {
  const file = ts.createSourceFile(path, readFileSync(path, 'utf8'), ts.ScriptTarget.Latest, true);
  const { members } = file.statements.find((node) => node.name?.text === className);
  const method = members.find((node) => node.name?.text === methodName);
  const conditions = conditionsIn(method);
  if (conditions.length === 0) throw new Error(`${className}.${methodName} has no condition.`);

  let probed = file.text.slice(0, method.end);
  for (const [index, node] of [...conditions.entries()].reverse()) {
    probed = `${probed.slice(0, node.getStart())}chose(${index}, ${node.getText()})${probed.slice(node.end)}`;
  }
  const taken = new Set();
  function chose(index, value) {
    taken.add(`${index} ${Boolean(value)}`);
    return value;
  }
  const imported = file.statements.filter(ts.isImportDeclaration).map(({ moduleSpecifier }) => moduleSpecifier.text);
  const modules = await Promise.all([path, ...imported].map((each) => import(resolve(dirname(path), each))));
  const scope = Object.assign({ chose }, ...modules);
  const code = ts.transpile(`({ ${probed.slice(method.getStart())} })`, { target: 'es2022', alwaysStrict: false });
  const build = new Function(...Object.keys(scope), `return ${code.slice(code.indexOf('({'))}`);
  Object.assign(scope[className].prototype, build(...Object.values(scope)));

  return () =>
    conditions.flatMap((node, index) =>
      [true, false]
        .filter((way) => !taken.has(`${index} ${way}`))
        .map((way) => `${basename(path)}, ${way}: ${node.getText()}`),
    );
}

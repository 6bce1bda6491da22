// Part of a YAML file is often valid YAML. These tell it from an edit, by comparing it with the last good text.

const END_MARK = /(?:^|\n)\.\.\.[ \t]*(?:#[^\n]*)?(?:\n[ \t]*(?:#[^\n]*)?){0,100}$/;
const FIRST_MARK = /^(?:---)?[ \t]*(?!---)([^\s#])/m;
const RULES = /^ {0,8}["']?rules["']?[ \t]*:/m;

/** How the text shows that it is not all there, and what to do if it is. */
export function signOfCut(text: string, lastGood: string): string | undefined {
  if (END_MARK.test(lastGood) && !END_MARK.test(text)) {
    return 'it lacks the closing line, ..., that it had. Put that back, or restart to do without it';
  }
  if (isBraced(text)) return undefined;
  if (RULES.test(lastGood) && !RULES.test(text)) return 'its rules are gone. To limit nothing, write rules: []';
  const isMidLine =
    !text.endsWith('\n') && lastGood.startsWith(text) && /^[ \t]*[^\s]/.test(lastGood.slice(text.length));
  // An editor that ended the file with a line break would have done so again.
  if (isMidLine && lastGood.endsWith('\n'))
    return 'it stops in the middle of a line. If that is meant, add a line break';
  return undefined;
}

/** Whether the text could be the start of a longer policy. A closing brace or mark shows that it is whole. */
export function mayBeCut(text: string): boolean {
  return !isBraced(text) && !END_MARK.test(text);
}

/** Text that has been read as a policy, and opens with a brace, has closed it too. */
const isBraced = (text: string): boolean => FIRST_MARK.exec(text)?.[1] === '{';

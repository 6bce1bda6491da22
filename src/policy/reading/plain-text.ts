// Undoes what editors and pasting do to a file. Every line keeps its number.

/** From a web page or a chat, where YAML needs a plain space. */
const SPACING = /(?:^|[:,-])[ \u00a0]+/gm;
const STRING_OR_COMMENT = /"(?:[^"\\\n]+|\\.){0,1000}"?|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)/g;
const JSON_WORDS = /true|false|null/g;
const NOT_JSON = /[^\s\d{}[\],:.eE+-]/;

export function plainText(given: string): string {
  const text = given.replace(/^\ufeff/, '').replace(/\r\n?/g, '\n');
  const spaced = text.includes('\u00a0') ? text.replace(SPACING, (run) => run.replaceAll('\u00a0', ' ')) : text;
  return withoutJsonComments(spaced);
}

/** Only where all else is JSON, since in YAML a path may start as a comment does. */
function withoutJsonComments(text: string): string {
  if (!/^\s*[{/]/.test(text) || !/\/[/*]/.test(text)) return text;
  if (NOT_JSON.test(text.replace(STRING_OR_COMMENT, '').replace(JSON_WORDS, ''))) return text;
  return text.replace(STRING_OR_COMMENT, (found) => (found[0] === '"' ? found : found.replace(/[^\n]+/g, ' ')));
}

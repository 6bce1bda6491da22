// Markup in which text cannot become anything else.
import { printable } from '../../text.ts';

export class Html {
  readonly markup: string;

  constructor(markup: string) {
    this.markup = markup;
  }
}

type Content = string | Html | false | readonly Content[];

function markupOf(content: Content): string {
  if (content === false) return '';
  if (content instanceof Html) return content.markup;
  if (typeof content !== 'string') return content.map(markupOf).join('');
  return printable(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Escapes every string that is put in it, for an element or a quoted attribute. */
export function html(literals: TemplateStringsArray, ...contents: Content[]): Html {
  return new Html(literals.reduce((markup, literal, index) => markup + markupOf(contents[index - 1]) + literal));
}

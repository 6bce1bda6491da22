// How many of a terminal's columns text takes.
import { printable } from './text.ts';

const MARKS = /\p{M}/gu;
const WIDE =
  /(?![\uff61-\uffdf])[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}\p{Emoji_Presentation}\u3000-\u303e\u30fb\u30fc\uff01-\uff60\uffe0-\uffe6]/gu;

export const widthOf = (text: string): number => [...text.replace(MARKS, '').replace(WIDE, '  ')].length;

/** Text from outside, safe to print and cut to a width. */
export function clipped(text: string, maxWidth: number): string {
  const whole = printable(text);
  if (widthOf(whole) <= maxWidth) return whole;
  let [kept, width] = ['', 0];
  for (const character of whole) {
    width += widthOf(character);
    if (width >= maxWidth) break;
    kept += character;
  }
  return `${kept}…`;
}

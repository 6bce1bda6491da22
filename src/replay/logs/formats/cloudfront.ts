// What CloudFront's logs share, as W3C text and as JSON.

import { unescapePercents } from './escapes.ts';

export const isCloudFrontField = (name: string): boolean => name.startsWith('x-edge-');

/** Headers in which what may stand for a space most likely does. */
export const SPACED = /^(?:cs\((?:User-Agent|Cookie)\)|(?:cs\()?X-Forwarded-For\)?|cs-username)$/i;

export function cloudFrontUnescaperOf(name: string): (text: string) => string {
  // No client can send a space in a target.
  if (name.startsWith('cs-uri')) return (text) => unescapePercents(text).replaceAll(' ', '%20');
  // Older logs escape a space twice.
  return SPACED.test(name) ? (text) => unescapePercents(text).replaceAll('%20', ' ') : unescapePercents;
}

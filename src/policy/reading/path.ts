import { describe } from '../../limits/check.ts';
import { strictlyDecoded } from '../matching/path.ts';
import type { PathPattern, Step } from '../matching/path-pattern.ts';
import type { Mistakes } from './mistakes.ts';
import type { Tree } from './tree.ts';
import { readText } from './values.ts';

const MAX_PATTERN_LENGTH = 1024;
const PARAM = /^:([\w-]+)$/;

/** What no tidied path has, and other tools' ways to write a pattern. The first that is found is told. */
const PROBLEMS: readonly [sign: RegExp, advice: string][] = [
  [/^[a-z]+:\/\//i, 'Write the path alone, such as /login, and put the host under host.'],
  [/^[a-z]+ +\//i, 'Write the path alone, such as /login, and put the method under method.'],
  [
    /^[~^]|\$$|\/\.[*+]$|\(\.[*+]\)|\\|\[[^\]]*\][*+]/,
    'There are no regular expressions. Write * within a segment, or /** for all below.',
  ],
  [/^\*+$/, 'For every path, write /** or leave path out.'],
  [/^(?!\/)/, 'Start it with a slash, as in /login.'],
  [/, *\/| \//, 'Write several paths as a list: [/login, /signup].'],
  [/[?#]/, 'A path is matched without its query or fragment. Leave that part out.'],
  [/\{.*\}|<.*>/, 'For any one segment write :name, as in /users/:id. Write choices as a list of paths.'],
  [/;|%3b|%2f|%5c|\/(\.|%2e){1,2}(\/|$)/i, 'Write it tidied: with no ;params, dot segment or escaped slash.'],
  [/[^/]\*\*|\*\*[^/]/, '** must be a whole segment, as in /files/** or /files/**/*.png.'],
  [/\*\*.*\*\*/, 'It may have ** only once.'],
  [/\/:(?![\w-]+(\/|$))/, ':name must be a whole segment. For a part of one, write *, as in /files/*.json.'],
];

export function readPathPattern(tree: Tree, mistakes: Mistakes): PathPattern | undefined {
  const text = readText(tree, 'path', '/login', mistakes)?.trim();
  if (text === undefined) return undefined;
  const problem = problemWith(text);
  if (problem !== undefined) return mistakes.add(tree, `path cannot be ${describe(text)}. ${problem}`);
  const segments = text.split('/').filter((segment) => segment !== '');
  const rest = segments.indexOf('**');
  if (rest < 0) return { head: segments.map(stepOf), tail: undefined };
  return { head: segments.slice(0, rest).map(stepOf), tail: segments.slice(rest + 1).map(stepOf) };
}

function problemWith(text: string): string | undefined {
  if (text.length > MAX_PATTERN_LENGTH) return 'Write at most 1,024 characters.';
  const advice = PROBLEMS.find(([sign]) => sign.test(text))?.[1];
  return advice ?? (strictlyDecoded(text) === undefined ? 'It has a bad escape. For % itself, write %25.' : undefined);
}

function stepOf(segment: string): Step {
  const param = PARAM.exec(segment)?.[1];
  if (param !== undefined) return { glob: ['', ''], param };
  return { glob: segment.split('*').map((piece) => decodeURIComponent(piece).toLowerCase()), param };
}

/** Splits a page into its fenced blocks and its other lines. Lines are counted from 1. */
export function parseMarkdown(text) {
  const blocks = [];
  const prose = [];
  let openFence;
  text.split(/\r?\n/).forEach((content, index) => {
    const [, fence, language] = /^\s*(`{3,}|~{3,})\s*(\w*)[^`]*$/.exec(content) ?? [];
    if (openFence) {
      if (fence?.startsWith(openFence) && !language) openFence = undefined;
      else blocks.at(-1).code += `${content}\n`;
    } else if (fence) {
      openFence = fence;
      blocks.push({ language, firstLine: index + 2, code: '' });
    } else {
      prose.push({ line: index + 1, content });
    }
  });
  return { blocks, prose };
}

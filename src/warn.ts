/** Topics may come from users' names, so their number is bounded. Past it, new ones are not shown. */
const MAX_TOPICS = 1000;

const topics = new Set<string>();

/** Writes a warning to the console, unless this process has written one on the topic. */
export function warnOnce(topic: string, message: string): void {
  if (topics.has(topic) || topics.size >= MAX_TOPICS) return;
  topics.add(topic);
  console.warn(`headgate: ${message}`);
}

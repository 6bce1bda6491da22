// What Redis says about its own work.
async function sumOfInfo(nodes, section, fields) {
  let sum = 0;
  for (const node of nodes) {
    const info = await node.command('info', section);
    for (const field of fields) sum += Number(new RegExp(`^${field}:(.*)$`, 'm').exec(info)[1]);
  }
  return sum;
}

export const cpuSeconds = (nodes) => sumOfInfo(nodes, 'cpu', ['used_cpu_sys', 'used_cpu_user']);
export const usedBytes = (nodes) => sumOfInfo(nodes, 'memory', ['used_memory']);

/** How often the commands whose names match have been called, by clients or by scripts. */
export async function callsOf(node, pattern) {
  return [...(await node.command('info', 'commandstats')).matchAll(/^cmdstat_(\S+?):calls=(\d+)/gm)]
    .filter(([, name]) => pattern.test(name))
    .reduce((sum, [, , calls]) => sum + Number(calls), 0);
}

/** What this process's heap and buffers hold. It needs `--expose-gc`. */
export function usedBytes() {
  // The second collection frees the buffers that the first found dead.
  globalThis.gc();
  globalThis.gc();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

/** A listener that throws or rejects must end neither the watch nor the process. */
export async function tell(listener: () => unknown): Promise<void> {
  try {
    await listener();
  } catch (error) {
    console.warn("headgate: a listener to the policy's reloads threw.", error);
  }
}

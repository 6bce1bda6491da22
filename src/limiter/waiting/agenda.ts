import { detached } from '../../runtime.ts';

/** The lines that have something to do. They are taken in a loop, since one line's step can stir any number of others. */
export class Agenda<Item> {
  private readonly items = new Set<Item>();
  private readonly postponed = new Set<Item>();
  private readonly step: (item: Item) => void;
  private isRunning = false;
  private isRunDue = false;

  constructor(step: (item: Item) => void) {
    this.step = step;
  }

  add(item: Item): void {
    this.items.add(item);
  }

  /** Takes the item up once the code that is running now has returned. */
  postpone(item: Item): void {
    this.postponed.add(item);
    this.runSoon();
  }

  run(): void {
    if (this.isRunning) return;
    this.isRunning = true;
    try {
      for (const item of this.items) {
        this.items.delete(item);
        this.step(item);
      }
    } finally {
      this.isRunning = false;
    }
  }

  /** Runs once for any number of such calls in a row. */
  runSoon(): void {
    if (this.isRunDue) return;
    this.isRunDue = true;
    detached(() => {
      this.isRunDue = false;
      for (const item of this.postponed) this.items.add(item);
      this.postponed.clear();
      this.run();
    });
  }
}

/** Some edge runtimes lack these. There a name's table stays for as long as its store. */
const canForget = typeof WeakRef === 'function' && typeof FinalizationRegistry === 'function';

/** Gives each limiter name one table, and forgets a name once nothing else holds its table. */
export class TablesByName<Table extends object> {
  private readonly refs = new Map<string, { deref(): Table | undefined }>();
  private readonly makeTable: (name: string) => Table;
  private collected: FinalizationRegistry<string> | undefined;

  constructor(makeTable: (name: string) => Table) {
    this.makeTable = makeTable;
  }

  get(name: string): Table {
    return this.refs.get(name)?.deref() ?? this.add(name, this.makeTable(name));
  }

  private add(name: string, table: Table): Table {
    this.refs.set(name, canForget ? new WeakRef(table) : { deref: () => table });
    if (canForget) this.collected ??= forgettingIn(this.refs);
    this.collected?.register(table, name);
    return table;
  }
}

function forgettingIn(refs: Map<string, { deref(): unknown }>): FinalizationRegistry<string> {
  return new FinalizationRegistry((name) => {
    // The name may have a new table by now.
    if (refs.get(name)?.deref() === undefined) refs.delete(name);
  });
}

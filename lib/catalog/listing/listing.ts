// Listed as they are defined, many functions would give wrong answers in ordinary SQL, because of defects in DuckDB and
// the extension. This folder decides what DuckDB is shown in their place, and translates its calls back. Executors see
// only the author's definitions.
import { cacheOf, isPerValue } from '../../functions/cache.js';
import type { AnyDefinition } from '../../functions/definition.js';
import { hasStorage } from '../../functions/options.js';
import { sqlName } from '../../quote.js';
import { type FunctionKind, kindOf, type Overload } from '../overloads.js';
import { withConstantsAsColumns } from './constants-as-columns.js';
import { derivedFrom } from './derived-functions.js';
import { type Entry, type ListedFunction, type ListedMacro, listedAs, type Signature } from './entry.js';
import { expressionMacro, fitsExpressionMacro, needsExpressionMacro } from './expression-macro.js';
import { TypeCheck, withExactTypes } from './flattened-types.js';
import { withSafePartitions } from './partitions.js';
import { needsTableMacro, tableMacro } from './table-macro.js';

interface ListingOptions {
  readonly schemaName: string;
  /** Stands for the catalog and the version of its code. */
  readonly fingerprint: string;
  /** Whether to list every function as it is defined. */
  readonly isPlain: boolean;
  /** Whether the client can run a macro, which only DuckDB can. */
  readonly hasMacros: boolean;
  /** The names of the author's own macros, in lower case. */
  readonly macroNames: Iterable<string>;
}

/** The functions of one schema, as DuckDB is shown them. */
export class Listing {
  readonly functions: ListedFunction[] = [];
  readonly macros: ListedMacro[] = [];
  /** Those of `functions` that every connection is to have with no prefix. */
  readonly globals: ListedFunction[] = [];
  readonly hasMacros: boolean;
  /** The functions whose names went to macros, as they are defined. A client may call them without attaching. */
  private readonly unlisted: ListedFunction[] = [];
  private readonly takenNames: Set<string>;
  private readonly typeCheck = new TypeCheck((wanted) => this.uniqueName(wanted));
  private readonly tools = { uniqueName: (wanted: string) => this.uniqueName(wanted), typeCheck: this.typeCheck };

  /** @param overloadsByName the author's functions, by name in lower case */
  constructor(overloadsByName: ReadonlyMap<string, readonly Overload[]>, options: ListingOptions) {
    const { schemaName, fingerprint, isPlain, hasMacros, macroNames } = options;
    this.hasMacros = hasMacros;
    this.takenNames = new Set([...overloadsByName.keys(), ...macroNames]);
    const derived = [...overloadsByName.values()].flatMap((overloads) => derivedFrom(schemaName, overloads));
    for (const { name } of derived) {
      if (this.uniqueName(name) !== name) throw new Error(`${name} is defined, and is also derived from an aggregate`);
    }
    const likeDefined = derived.flatMap((one) => ('overloads' in one ? [one.overloads] : []));
    for (const overloads of [...overloadsByName.values(), ...likeDefined]) {
      for (const kind of ['TABLE', 'SCALAR', 'AGGREGATE']) {
        const ofKind = overloads.filter(({ definition }) => kindOf(definition) === kind);
        const name = ofKind[0]?.name;
        if (name === undefined) continue;
        const { functions, macro }: Entry = isPlain
          ? { functions: [{ ...listedAs(name, ofKind), mayLabel: true }] }
          : this.entry(name, ofKind, fingerprint);
        const listed = isPlain ? functions : functions.map(withSafeTraits);
        this.functions.push(...listed);
        if (ofKind.some(({ definition }) => definition.spec.global)) {
          if (macro)
            throw new Error(`${name} cannot be global: it needs a macro to be right, and macros have a prefix`);
          this.globals.push(...listed);
        }
        if (!macro) continue;
        this.macros.push(macro);
        this.unlisted.push(listedAs(name, ofKind));
      }
    }
    if (!hasMacros) return;
    for (const { functions, macro } of derived.flatMap((one) => ('entry' in one ? [one.entry(this.tools)] : []))) {
      this.functions.push(...functions);
      if (macro) this.macros.push(macro);
    }
    this.functions.push(...this.typeCheck.functions);
  }

  ofKind(kind: FunctionKind): ListedFunction[] {
    return this.functions.filter(isOfKind(kind));
  }

  find(kind: FunctionKind, name: string): ListedFunction | undefined {
    return [...this.functions, ...this.unlisted].filter(isNamed(name)).find(isOfKind(kind));
  }

  /** The author's name for the function that a listed one stands for. */
  definedName(listedName: string): string {
    return this.functions.find(isNamed(listedName))?.signatures[0]?.name ?? listedName;
  }

  /** The SQL of a call that has clauses such as `ORDER BY`, which DuckDB would refuse on a macro. */
  aggregateCall(name: string, args: readonly string[], clauses: string): string {
    return (
      this.macros.find(isNamed(name))?.expand?.(args, clauses) ?? `${sqlName(name)}(${args.join(', ')} ${clauses})`
    );
  }

  private entry(name: string, overloads: readonly Overload[], fingerprint: string): Entry {
    const definitions = [...new Set(overloads.map(({ definition }) => definition))];
    const [first, second] = definitions as [AnyDefinition, ...AnyDefinition[]];
    const { tools } = this;
    if (kindOf(first) === 'TABLE') {
      const isCached = definitions.some((one) => cacheOf(one) && !isPerValue(one));
      if (isCached && second) throw new Error(`${name} cannot have both cache and overloads: rename one`);
      if (second && definitions.some(({ spec }) => hasStorage(spec, 'transaction'))) {
        throw new Error(`${name} cannot have both transactionStorage and overloads: rename one`);
      }
      if (isCached && first.shape === 'buffering') {
        throw new Error(
          `${name} cannot have cache: DuckDB would take different inputs of a buffering function for one`,
        );
      }
      if (isCached) return tableMacro(name, first, tools, fingerprint);
      if (!second && needsTableMacro(first)) return tableMacro(name, first, tools);
      return { functions: [listedAs(name, withExactTypes(overloads))] };
    }
    // A table function may have the same name, but two macros may not.
    if (needsExpressionMacro(definitions) && fitsExpressionMacro(definitions) && !this.macros.some(isNamed(name))) {
      return expressionMacro(name, definitions, tools);
    }
    return { functions: [withConstantsAsColumns(name, overloads)] };
  }

  private uniqueName(wanted: string): string {
    if (this.takenNames.has(wanted.toLowerCase())) return this.uniqueName(`_${wanted}`);
    this.takenNames.add(wanted.toLowerCase());
    return wanted;
  }
}

function isOfKind(kind: FunctionKind): (listed: ListedFunction) => boolean {
  return ({ signatures }) => signatures.some(({ definition }) => kindOf(definition) === kind);
}

function isNamed(name: string): (listed: { readonly name: string }) => boolean {
  return (listed) => listed.name.toLowerCase() === name.toLowerCase();
}

function withSafeTraits(listed: ListedFunction): ListedFunction {
  return { ...listed, signatures: listed.signatures.map(withoutIndexes).map(withSafePartitions) };
}

/**
 * An index on one of our scalars invalidates the database at the next change to its table. DuckDB refuses to index a
 * function that is consistent only within a query, and otherwise plans it as one that always is.
 */
function withoutIndexes(signature: Signature): Signature {
  return signature.definition.traits.stability === 'CONSISTENT'
    ? { ...signature, traits: { ...signature.traits, stability: 'CONSISTENT_WITHIN_QUERY' } }
    : signature;
}

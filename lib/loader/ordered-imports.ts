// In a bundle, the import statements of all the files are those of one module, so Node would evaluate every package
// before any of the author's code: `import './set-env.js'` would come too late for the package on the next line. It
// would also refuse the names of a CommonJS package that it cannot see in the source. So each import is made in place.
import { isBuiltin } from 'node:module';
import { type Identifier, type ImportDeclaration, type Node, type Program, parse } from 'acorn';
import { ancestor as visit } from 'acorn-walk';
import { OWN_ENTRIES } from './packages.js';

interface Edit extends Pick<Node, 'start' | 'end'> {
  readonly text: string;
}

export interface OrderedImports {
  /** The bundle, with every line where it was. It no longer declares the names that it imported. */
  readonly code: string;
  /** For each of those names, the member of a namespace that is to be read in its place, which keeps it live. */
  readonly bindings: Record<string, string>;
  /** Whether it awaits at its top level, as it must to import a package. */
  readonly isAsync: boolean;
}

/**
 * @param scope the variable that holds the file scope to import through
 * @param specifiers what the author wrote for each URL that the bundle imports
 */
export function orderImports(bundle: string, scope: string, specifiers: ReadonlyMap<string, string>): OrderedImports {
  const program = parse(bundle, { ecmaVersion: 'latest', sourceType: 'module' });
  const bindings: Record<string, string> = {};
  const edits: Edit[] = [];
  let isAsync = false;

  function noteAwait(ancestors: readonly Node[]): void {
    isAsync ||= !ancestors.some(({ type }) => type.includes('Function'));
  }

  function inPlace({ source, specifiers: imported, start }: ImportDeclaration): string {
    const target = String(source.value);
    const isAtHand = OWN_ENTRIES.has(target) || isBuiltin(target);
    isAsync ||= !isAtHand;
    const loaded = isAtHand ? `${scope}.importNow(${source.raw})` : `await ${scope}.import(${source.raw})`;
    const namespace = `${scope}${start}`;
    const names: string[] = [];
    const others: string[] = [];
    for (const one of imported) {
      const local = one.local.name;
      if (one.type === 'ImportNamespaceSpecifier') {
        others.push(`${local} = ${loaded}`);
      } else if (one.type === 'ImportSpecifier' && one.imported.type === 'Literal') {
        // A name in quotes cannot follow a dot, so it is read once.
        names.push(String(one.imported.value));
        others.push(`${local} = ${namespace}[${one.imported.raw}]`);
      } else {
        const name = one.type === 'ImportSpecifier' ? (one.imported as Identifier).name : 'default';
        names.push(name);
        bindings[local] = `${namespace}.${name}`;
      }
    }
    const args = JSON.stringify([specifiers.get(target) ?? target, names]);
    return `var ${[`${namespace} = ${scope}.namesIn(${loaded}, ...${args})`, ...others].join(', ')};`;
  }

  visit(program, {
    AwaitExpression: (_node, _state, ancestors) => noteAwait(ancestors),
    ForOfStatement: (loop, _state, ancestors) => loop.await && noteAwait(ancestors),
    ImportExpression: ({ start }) => edits.push({ start, end: start, text: `${scope}.` }),
    ImportDeclaration(declaration) {
      const { start, end } = declaration;
      const firstUse = reExportBefore(declaration, program)?.start ?? start;
      edits.push({ start: firstUse, end: firstUse, text: inPlace(declaration) });
      edits.push({ start, end, text: '\n'.repeat(bundle.slice(start, end).split('\n').length - 1) });
    },
  });
  return { code: applyEdits(bundle, edits), bindings, isAsync };
}

/** For `export * from` a package, esbuild counts on hoisting: it prints the import after the call that uses it. */
function reExportBefore(declaration: ImportDeclaration, { body }: Program): Node | undefined {
  const previous = body[body.indexOf(declaration) - 1];
  if (previous?.type !== 'ExpressionStatement' || previous.expression.type !== 'CallExpression') return undefined;
  const reExported = previous.expression.arguments[1];
  const isThis = reExported?.type === 'Identifier' && reExported.name === declaration.specifiers[0]?.local.name;
  return isThis ? previous : undefined;
}

function applyEdits(text: string, edits: readonly Edit[]): string {
  let result = '';
  let position = 0;
  for (const edit of edits.toSorted((a, b) => a.start - b.start)) {
    result += text.slice(position, edit.start) + edit.text;
    position = edit.end;
  }
  return result + text.slice(position);
}

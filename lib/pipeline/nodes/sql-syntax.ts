/** What a pipeline needs to know of an author's SQL, read from the syntax tree that `json_serialize_sql` gives. */
import type { Use } from '../values/conversions.js';
import type { AuthorFunction } from './node-type.js';

/** The parts of the tree that are looked at. Any object in it has this type. */
export interface SyntaxNode {
  readonly class?: string;
  readonly type?: string;
  readonly alias?: string;
  /** In bytes. */
  readonly query_location?: number;
  readonly column_names?: readonly string[];
  readonly identifier?: string;
  readonly function_name?: string;
  readonly children?: readonly SyntaxNode[];
  readonly lhs?: SyntaxNode;
  readonly syntax_type?: string;
  readonly cast_type?: { readonly id: string };
  readonly value?: { readonly value?: unknown };
  /** True of `COLUMNS(…)` and of `ORDER BY ALL`. */
  readonly columns?: boolean;
  readonly select_list?: readonly SyntaxNode[];
  readonly from_table?: SyntaxNode;
  readonly aggregate_handling?: string;
}

/** A name that may be a field's. */
export interface Reference {
  /** `['brand', 'name']` for `brand.name`. */
  readonly path: readonly string[];
  readonly name: string;
  /** Where it stands in the text. */
  readonly start: number;
  readonly end: number;
  readonly use: Use;
  readonly isInSubquery: boolean;
}

export interface Analysis {
  /** In the order of the text. */
  readonly references: readonly Reference[];
  /** Whether a result column of this name can hold only values of the input's column of that name. */
  passesOn(name: string): boolean;
  readonly hasWindow: boolean;
  /** Whether it may compare columns that it never names, as `SELECT * … ORDER BY 2` does. */
  readonly comparesUnnamed: boolean;
  /** Whether the order of the input may show in the result of a SELECT. */
  readonly followsOrder: boolean;
}

/** A node, the key that its parent holds it under, and the nodes above it, nearest first. */
interface Visit {
  readonly node: SyntaxNode;
  readonly key: string;
  readonly above: readonly SyntaxNode[];
}

const IDENTIFIER = '(?:"(?:[^"]|"")*"|[\\w$\\P{ASCII}]+)';
/** Parsed as columns, but they are functions. */
const KEYWORDS = /^(current_(date|time|timestamp|user|role|catalog|schema)|localtime(stamp)?|session_user)$/i;
const TAKES_LAMBDA = /^(list_|array_)?(transform|apply|filter|reduce)$/;

const TAKES_TEXT = new RegExp(
  '^(!?~~.*|\\^@|\\|\\||regexp_.*|concat(_ws)?|[lr]?trim|[lr]pad|lower|upper|[lu]case|replace|translate|' +
    'substr(ing)?|left|right|len|(char_|str)?len(gth)?|contains|(starts|ends)_with|prefix|suffix|instr|position|strpos|' +
    '(str|string)_split.*|split(_part)?|reverse|md5|sha\\d+|strip_accents)$',
);
/** Of the other text functions, only the first argument is text. */
const TAKES_ONLY_TEXT = /^(!?~~.*|\^@|\|\||concat(_ws)?|replace|contains|(starts|ends)_with|instr|position|strpos)$/;
const ISO_DAY = /^\d{4}-\d\d-\d\d/;
const TAKES_DATE =
  /^(strftime|date_?(part|trunc|diff|sub)|(iso)?(year|dow)|quarter|month(name)?|week(day|ofyear)?|day(name|of.*)?|last_day|hour|minute|age)$/;
const TAKES_MAGNITUDE = /^([-+*/%]|\/\/|sum|avg|mean|median|min|max|abs|round|floor|ceil|greatest|least)$/;
const TAKES_ANYTHING = /^(nullif|count|count_if|typeof|first|last|any_value)$/;
const ORDER_FREE_AGGREGATE = /^(count|count_star|sum|avg|min|max)$/;
const ORDERED_AGGREGATE =
  /^(first|last|any_value|arbitrary|list|array_agg|string_agg|group_concat|listagg|arg_?m.*|mode)$/;

function* walk(node: SyntaxNode, key = '', above: readonly SyntaxNode[] = []): Generator<Visit> {
  yield { node, key, above };
  for (const [childKey, value] of Object.entries(node)) {
    for (const child of [value].flat()) {
      if (typeof child === 'object' && child !== null) yield* walk(child, childKey, [node, ...above]);
    }
  }
}

export function parameterNames(tree: SyntaxNode): Set<string> {
  return new Set([...walk(tree)].flatMap(({ node }) => (node.class === 'PARAMETER' ? (node.identifier ?? []) : [])));
}

/** `text` starts `offset` bytes into the statement that was parsed. */
export function analyse(
  tree: SyntaxNode,
  text: string,
  offset: number,
  functions: readonly AuthorFunction[],
): Analysis {
  const visits = [...walk(tree)];
  const nodes = visits.map(({ node }) => node);
  const goesByPosition = visits.some(
    ({ node, above }) =>
      (isOrderItem(above[0]) && /^(CONSTANT|STAR)$/.test(node.class ?? '')) ||
      'column_name_alias' in node ||
      'aliases' in node,
  );
  const stars = visits.filter(({ node, above }) => node.class === 'STAR' && !isOrderItem(above[0]));
  // The parser copies parts of the tree, as for `CASE x WHEN`, so one name may be visited twice.
  const references = new Map<number, Reference>();
  for (const visit of visits) {
    const { column_names: path, query_location: location = Number.POSITIVE_INFINITY } = visit.node;
    if (visit.node.class !== 'COLUMN_REF' || !path || KEYWORDS.test(path.join()) || isLambdaParameter(visit)) continue;
    const start = Buffer.from(text).toString('utf8', 0, Math.min(location - offset, Buffer.byteLength(text))).length;
    const written = new RegExp(`^${path.map(() => IDENTIFIER).join('\\s*\\.\\s*')}`, 'u').exec(text.slice(start));
    if (!written) continue;
    const isInSubquery = visit.above.slice(0, -1).some((node) => node.type === 'SELECT_NODE');
    const end = start + written[0].length;
    references.set(start, {
      path,
      name: path.join('.'),
      start,
      end,
      use: visit.key === 'select_list' && goesByPosition ? 'value' : useOf(visit, functions),
      isInSubquery,
    });
  }

  const hasWindow = nodes.some((node) => node.class === 'WINDOW');
  const calls = (pattern: RegExp, among: readonly SyntaxNode[]): boolean =>
    among.some((node) => node.class === 'FUNCTION' && pattern.test(node.function_name ?? ''));
  const groups =
    'group_expressions' in tree ||
    tree.aggregate_handling === 'FORCE_AGGREGATES' ||
    calls(ORDER_FREE_AGGREGATE, tree.select_list ?? []);
  return {
    references: [...references.values()].sort((a, b) => a.start - b.start),
    passesOn: (name) =>
      !nodes.some(({ type, alias }) => alias === name || /^(SET_OPERATION_NODE|JOIN)$/.test(type ?? '')),
    hasWindow,
    comparesUnnamed: stars.some(({ node }) => goesByPosition || node.columns),
    followsOrder:
      !groups ||
      hasWindow ||
      tree.from_table?.type !== 'BASE_TABLE' ||
      'cte_map' in tree ||
      calls(ORDERED_AGGREGATE, nodes) ||
      functions.some(({ name, isAggregate }) => isAggregate && nodes.some((node) => node.function_name === name)),
  };
}

/** `x -> y` is a lambda where a function takes one, and elsewhere the JSON operator. */
function isLambdaParameter({ node, above }: Visit): boolean {
  return above.some((lambda, at) => {
    if (!lambda.lhs || lambda.class !== 'LAMBDA') return false;
    const isLambda = lambda.syntax_type === 'LAMBDA_KEYWORD' || TAKES_LAMBDA.test(above[at + 1]?.function_name ?? '');
    return isLambda && [...walk(lambda.lhs)].some((visit) => visit.node.column_names?.[0] === node.column_names?.[0]);
  });
}

function isOrderItem(node: SyntaxNode | undefined): boolean {
  return node !== undefined && 'null_order' in node;
}

function useOf({ node, key, above: [parent = {}] }: Visit, functions: readonly AuthorFunction[]): Use {
  const type = parent.type ?? '';
  if (key === 'group_expressions' || key === 'partitions') return 'identity';
  if (key === 'select_list') return node.alias ? 'value' : 'presence';
  const text = type.startsWith('COMPARE_') ? textBeside(node, parent) : undefined;
  if (ISO_DAY.test(text ?? '')) return 'date';
  if (isOrderItem(parent) || /^COMPARE_(LESS|GREATER|(NOT_)?BETWEEN)/.test(type)) return 'magnitude';
  if (parent.class === 'CAST') return parent.cast_type?.id === 'VARCHAR' ? 'text' : 'presence';
  if (/^OPERATOR_IS_(NOT_)?NULL$/.test(type)) return 'presence';
  if (/^ARRAY_(SLICE|EXTRACT)$/.test(type) && parent.children?.[0] === node) return 'text';
  if (type.startsWith('COMPARE_')) return text === undefined ? 'value' : 'identity';

  const name = parent.function_name;
  const at = parent.children?.indexOf(node) ?? -1;
  if (name === undefined || at < 0) return 'value';
  const overloads = functions.filter((candidate) => candidate.name.toLowerCase() === name);
  if (overloads.length > 0) {
    const types = overloads.map(({ parameters }) => String((parameters[at] ?? parameters.at(-1))?.type));
    return types.every((parameterType) => parameterType === 'VARCHAR') ? 'text' : 'value';
  }
  if (/strptime$/.test(name)) return 'spelling';
  if (TAKES_TEXT.test(name) && (at === 0 || TAKES_ONLY_TEXT.test(name))) return 'text';
  if (TAKES_DATE.test(name) && (name.startsWith('date') ? at > 0 : at === 0)) return 'date';
  if (TAKES_MAGNITUDE.test(name)) return 'magnitude';
  return TAKES_ANYTHING.test(name) ? 'presence' : 'value';
}

/** A string that the node is compared with. */
function textBeside(node: SyntaxNode, comparison: SyntaxNode): string | undefined {
  const operands = [...walk(comparison)].filter(({ node: other, above }) => above.length === 1 && other !== node);
  return operands.map(({ node: other }) => other.value?.value).find((value) => typeof value === 'string');
}

import { sqlName, sqlString } from '../../quote.js';
import type { Setting } from '../definition/setting.js';
import { engineCause, unknownName } from '../mistake.js';
import { type Query, TABLE } from '../query.js';
import { type Column, findColumn, matchColumn, orderBy, type Relation, withoutTies } from '../relation.js';
import { select } from '../sql.js';
import { asOperand } from '../values/conversions.js';
import type { Environment } from './node-type.js';
import { type Analysis, analyse, parameterNames, type Reference, type SyntaxNode } from './sql-syntax.js';

/** `$name`, or the same letters inside a string or a comment. */
const MAY_BE_PARAMETER = /(?<![\w$])\$(\w+)(?![\w$])/g;

interface ParsedSql extends Analysis {
  /** With values in place of its parameters. */
  readonly text: string;
}

/** A setting that holds SQL. DuckDB's own parser says what is in it. */
export class UserSql {
  private parsed: Promise<ParsedSql> | undefined;

  constructor(
    readonly setting: Setting,
    private readonly kind: 'expression' | 'select',
    private readonly environment: Environment,
  ) {}

  async parse(query: Query): Promise<ParsedSql> {
    this.parsed ??= this.parseText(query);
    return this.parsed;
  }

  /** The text, with each reference that `replace` has SQL for replaced. */
  async rewrite(query: Query, replace: (reference: Reference) => Promise<string | undefined>): Promise<string> {
    const { text, references } = await this.parse(query);
    let rewritten = '';
    let done = 0;
    for (const reference of references) {
      const sql = await replace(reference);
      if (sql === undefined) continue;
      rewritten += text.slice(done, reference.start) + sql;
      done = reference.end;
    }
    return rewritten + text.slice(done);
  }

  /** Computes an expression for each of `rows`. It may name the columns of `scope`. */
  async compute(rows: Relation, scope: Relation, query: Query): Promise<{ column: Column; from: string }> {
    const { setting } = this;
    const { text, references, hasWindow } = await this.parse(query);
    const [first] = references;
    if (first && text.slice(first.start, first.end) === text.trim() && !scope.unknownColumns) {
      return { column: findColumn(scope, setting, first.name), from: rows.from };
    }

    const expression = await this.rewrite(query, async ({ name, path, use, isInSubquery }) => {
      // A subquery has tables of its own.
      if (isInSubquery) return undefined;
      const [head = name, ...members] = path;
      const isMember = !matchColumn(scope.columns, setting, name) && matchColumn(scope.columns, setting, head)?.type;
      if (members.length > 0 && (scope.unknownColumns || (isMember && isMember !== 'JSON'))) {
        return [`(${findColumn(scope, setting, head).sql})`, ...members.map(sqlName)].join('.');
      }
      return `(${(await asOperand(findColumn(scope, setting, name), setting, use)).sql})`;
    });
    const source = hasWindow ? `(FROM ${withoutTies(rows, query).from} ${orderBy(rows)}) AS ${TABLE}` : rows.from;
    const sql = query.newName(setting.name);
    const from = query.define(setting.name, select(['*', `(${expression}\n    ) AS ${sql}`], source), setting);
    const [described] = await this.describe(`SELECT ${sql} FROM ${from}`, scope, query);
    return { column: { name: setting.name, sql, type: described?.type }, from };
  }

  /** The columns of a SELECT that uses this SQL. What DuckDB finds wrong is a mistake on the setting's line. */
  async describe(sql: string, scope: Relation, query: Query): Promise<{ name: string; type: string }[]> {
    if (query.isMacro) return [];
    try {
      return await query.describe(query.statement(sql));
    } catch (error) {
      throw this.setting.mistake(this.explain(engineCause(error as Error), scope));
    }
  }

  /** Puts DuckDB's complaint in a pipeline's terms. */
  private explain(cause: string, { columns }: Relation): string {
    const { name } = this.setting;
    const [, unknown] = /^Referenced column "?(.+?)"? (was )?not found/.exec(cause) ?? [];
    if (unknown && !matchColumn(columns, this.setting, unknown)) {
      return unknownName(
        'field',
        unknown,
        columns.map((column) => column.name),
      );
    }
    if (this.kind === 'select') return `${name}: ${cause}`;
    if (unknown) return `${name}: only data.sql can use the field "${unknown}" in a subquery, or before a dot`;
    const isAggregate = cause.includes('must appear in the GROUP BY');
    return `${name}: ${isAggregate ? 'an aggregate needs data.group or data.sql, or an OVER clause' : cause}`;
  }

  private async parseText(query: Query): Promise<ParsedSql> {
    const { setting, environment } = this;
    const written = setting.text().replace(/[\s;]+$/, '');
    // The parser gives no position for a parameter, so each candidate is named after its own.
    const marked = written.replace(MAY_BE_PARAMETER, (_match, _name, at) => `$at${at}`);
    const parameters = parameterNames(await this.syntaxTree(marked, query, written));
    const text = written.replace(MAY_BE_PARAMETER, (match, name, at) =>
      parameters.delete(`at${at}`) ? `(${environment.params.literal(name, setting)})` : match,
    );
    if (parameters.size > 0) throw setting.mistake('write a parameter as $name, and list it under "params"');
    const tree = await this.syntaxTree(text, query);
    return { text, ...analyse(tree, text, this.prefix.length, environment.functions) };
  }

  private get prefix(): string {
    return this.kind === 'expression' ? 'SELECT ' : '';
  }

  /** `original` is what an error should quote. */
  private async syntaxTree(text: string, query: Query, original = text): Promise<SyntaxNode> {
    const sql = `SELECT system.json_serialize_sql(${sqlString(this.prefix + text)}, skip_null := true, skip_empty := true)`;
    const answer: { error_message?: string; statements?: { node: SyntaxNode }[] } = JSON.parse(
      String(await query.value(sql)),
    );
    const { name } = this.setting;
    if (answer.error_message && original !== text) return this.syntaxTree(original, query);
    if (answer.error_message?.includes('syntax') || answer.error_message?.includes('unterminated')) {
      throw this.setting.mistake(`${name}: ${answer.error_message}`);
    }
    const [statement, other] = answer.statements ?? [];
    if (!statement || other || (this.kind === 'expression' && !isOneExpression(statement.node))) {
      const expected = this.kind === 'expression' ? 'expression, such as amount > 0' : 'SELECT';
      throw this.setting.mistake(`${name} must be one ${expected}`);
    }
    return statement.node;
  }
}

function isOneExpression(node: SyntaxNode): boolean {
  const [item, other] = node.select_list ?? [];
  const hasOnlyItems = Object.keys(node).every((key) => /^(type|select_list|from_table|aggregate_handling)$/.test(key));
  return hasOnlyItems && node.from_table?.type === 'EMPTY' && !other && !item?.alias && item?.class !== 'STAR';
}

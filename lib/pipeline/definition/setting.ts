import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from 'yaml';
import { mistake, type Place, unknownName } from '../mistake.js';

interface YamlFile {
  readonly path: string;
  readonly document: Document;
  readonly lines: LineCounter;
}

/** One value of a pipeline file. It knows its line, and its readers throw a mistake there if it has another shape. */
export class Setting implements Place {
  private readonly node: unknown;

  private constructor(
    private readonly file: YamlFile,
    /** The key that holds this value. */
    readonly name: string,
    node: unknown,
    private readonly offset: number,
  ) {
    this.node = isAlias(node) ? node.resolve(file.document) : node;
  }

  static parse(path: string, text: string): Setting {
    const lines = new LineCounter();
    const document = parseDocument(text, { lineCounter: lines, prettyErrors: false, uniqueKeys: false });
    const file = { path, document, lines };
    const [error] = document.errors;
    if (error) {
      const hint = error.code === 'BAD_ALIAS' ? '. Write * in quotes: "*"' : '';
      throw new Setting(file, '', null, error.pos[0]).mistake(`not valid YAML: ${error.message}${hint}`);
    }
    return new Setting(file, 'a pipeline', document.contents, 0);
  }

  mistake(message: string): Error {
    return mistake(`${this.file.path}:${this.file.lines.linePos(this.offset).line}: ${message}`);
  }

  get isMap(): boolean {
    return isMap(this.node);
  }

  get isList(): boolean {
    return isSeq(this.node);
  }

  /** A single value, as YAML types it. */
  value(): unknown {
    if (!isScalar(this.node)) throw this.mistake(`${this.name} must be a single value`);
    return this.node.value;
  }

  /** A single value as it was written, so that a field called `1.10` or `true` keeps its name. */
  text(): string {
    const value = this.value();
    if (typeof value === 'string') return value;
    const written = isScalar(this.node) ? this.node.source : undefined;
    if (!written) throw this.mistake(`${this.name} needs a value`);
    return written;
  }

  wholeNumber(): number {
    const text = this.text();
    if (!/^\d{1,15}$/.test(text)) throw this.mistake(`${this.name} must be a whole number, not ${text}`);
    return Number(text);
  }

  /** One of `choices`, in any letter case. */
  choice<Choice extends string>(choices: readonly Choice[], what = this.name): Choice {
    const text = this.text();
    const found = choices.find((choice) => choice.toLowerCase() === text.toLowerCase());
    if (found === undefined) throw this.mistake(unknownName(what, text, choices));
    return found;
  }

  /** The items of a list. Anything else counts as a list of one. */
  items(): Setting[] {
    return isSeq(this.node) ? this.node.items.map((item) => this.child(this.name, item, item)) : [this];
  }

  /** The values of a map whose keys are the author's own. */
  entries(): Setting[] {
    if (!isMap(this.node)) throw this.mistake(`${this.name} must be a map of "name: value" lines`);
    const entries = this.node.items.map(({ key, value }) =>
      this.child(this.child('a name', key, key).text(), value, key),
    );
    const repeat = entries.find((entry, at) => entries.findIndex(({ name }) => name === entry.name) < at);
    if (repeat) throw repeat.mistake(`${JSON.stringify(repeat.name)} appears twice in ${this.name}`);
    return entries;
  }

  /** A map with known keys. */
  keys<Key extends string>(known: readonly Key[]): Settings<Key> {
    return new Settings(this, this.entries(), known);
  }

  private child(name: string, node: unknown, writtenAt: unknown): Setting {
    return new Setting(this.file, name, node, (isNode(writtenAt) ? writtenAt.range?.[0] : undefined) ?? this.offset);
  }
}

/** The entries of a map, checked against the keys that it may have. */
export class Settings<Key extends string> {
  private readonly entries = new Map<string, Setting>();

  constructor(
    readonly owner: Setting,
    entries: readonly Setting[],
    known: readonly Key[],
  ) {
    for (const entry of entries) {
      if (!known.some((key) => key === entry.name)) throw entry.mistake(unknownName('setting', entry.name, known));
      if (this.entries.has(entry.name)) throw entry.mistake(`${entry.name} is set twice in ${owner.name}`);
      this.entries.set(entry.name, entry);
    }
  }

  optional(key: Key): Setting | undefined {
    return this.entries.get(key);
  }

  required(key: Key): Setting {
    const entry = this.entries.get(key);
    if (!entry) throw this.owner.mistake(`${this.owner.name} needs "${key}"`);
    return entry;
  }
}

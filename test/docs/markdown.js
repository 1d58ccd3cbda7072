import { readdirSync, readFileSync } from 'node:fs';
import { projectPath } from '../support/sql.js';

/** A comment that says why an example is not run, such as `-- needs a running server`. */
const NEEDS = /(?:^|\s)(?:\/\/|--|#) needs /m;
const FILE_NAME = /^(?:\/\/|--|#) ([\w./-]+\.[a-z]+)\n/;
const RESULT = /^-- → ?(.*)\n/gm;

/** The README and each page of the manual, with its fenced blocks. */
export function readPages() {
  const paths = [...readdirSync(projectPath('.')), ...readdirSync(projectPath('docs')).map((name) => `docs/${name}`)];
  return paths
    .filter((path) => /^(README|docs\/.*)\.md$/.test(path))
    .map((path) => ({ path, blocks: blocksOf(readFileSync(projectPath(path), 'utf8')) }));
}

function blocksOf(markdown) {
  return Array.from(
    markdown.matchAll(/^( *)```(\w*).*\n([\s\S]*?)^\1```/gm),
    ({ 1: indent, 2: language, 3: body, index }) => {
      const text = body.replaceAll(new RegExp(`^${indent}`, 'gm'), '');
      const line = markdown.slice(0, index).split('\n').length;
      return { language, text, line, fileName: FILE_NAME.exec(text)?.[1], isRunnable: !NEEDS.test(text) };
    },
  );
}

/** Cuts SQL after each run of `-- → …` lines, which are the rows that the statement before them must give. */
export function sqlSteps(text) {
  const pieces = text.replace(/; *(-- →)/g, ';\n$1').match(/[\s\S]*?(?:(?:^-- →.*\n)+|$(?![\s\S]))/gm);
  return pieces
    .filter((piece) => piece.trim())
    .map((piece) => ({
      sql: piece.replace(RESULT, ''),
      expected: Array.from(piece.matchAll(RESULT), ([, row]) => row),
    }));
}

/** The `vgi-worker` commands of a shell block. A `needs` comment excuses its own line, or at the top, all of them. */
export function shellCommands(text) {
  if (text.startsWith('# needs ')) return [];
  const commands = text.match(/(?<=^|^npx |^exec )vgi-worker (?:"[^"]*"|'[^']*'|\\\n|[^\n"'#])*.*/gm) ?? [];
  return commands.filter((command) => !NEEDS.test(command));
}

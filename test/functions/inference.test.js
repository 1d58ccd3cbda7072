import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import ts from 'typescript';
import { projectPath, temporaryDirectory } from '../support/files.js';

const host = { getCanonicalFileName: (name) => name, getCurrentDirectory: process.cwd, getNewLine: () => '\n' };
const { options, fileNames } = ts.getParsedCommandLineOfConfigFile(projectPath('fixtures/tsconfig.json'), {}, ts.sys);

// The files in fixtures/inference mark each line that must not compile, and tsc fails if such a line does.
t.test('examples and fixtures compile against the published declarations, and mistakes do not', async (t) => {
  t.equal(ts.formatDiagnostics(ts.getPreEmitDiagnostics(ts.createProgram(fileNames, options)), host), '');
});

t.test('a package of functions', async (t) => {
  // Only from node_modules is a type out of reach when the export map leaves it out.
  const project = temporaryDirectory();
  for (const path of ['package.json', 'dist/types']) {
    cpSync(projectPath(path), join(project, 'node_modules/vgi-worker', path), { recursive: true });
  }
  const file = join(project, 'package.mts');
  cpSync(projectPath('fixtures/inference/package.ts'), file);
  const typeRoots = [projectPath('node_modules/@types')];
  const service = ts.createLanguageService({
    ...ts.sys,
    useCaseSensitiveFileNames: () => true,
    getCompilationSettings: () => ({ ...options, rootDir: project, typeRoots }),
    getScriptFileNames: () => [file],
    getScriptVersion: () => '1',
    getScriptSnapshot: (path) => ts.ScriptSnapshot.fromString(readFileSync(path, 'utf8')),
    getDefaultLibFileName: ts.getDefaultLibFilePath,
  });

  t.equal(options.declaration, true);
  t.equal(ts.formatDiagnostics(service.getSemanticDiagnostics(file), host), '', 'can emit its declarations');

  const hover = (name) => {
    const { displayParts } = service.getQuickInfoAtPosition(file, readFileSync(file, 'utf8').indexOf(name));
    return ts.displayPartsToString(displayParts).replace(/\s+/g, ' ');
  };
  t.equal(
    hover('shout ='),
    'const shout: Definition<"scalar", ScalarSpec<{ text: VarcharType; }, VarcharType, None, None, "default", None, false>>',
  );
  t.equal(hover('shoutArgs'), '(parameter) shoutArgs: { text: string; }');
  t.equal(
    hover('pricedColumns'),
    '(parameter) pricedColumns: { amounts: Float64Array<ArrayBufferLike>[]; digits: bigint; }',
  );
  t.equal(hover('pricedSettings'), '(parameter) pricedSettings: { readonly rate: number; readonly region: string; }');
  t.equal(hover('inputRow'), 'const inputRow: { x: number | null; }');
  t.equal(hover('updateArgs'), '(parameter) updateArgs: { value: number; }');
});

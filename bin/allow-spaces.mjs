// sqlite3 passes an absolute include path to the compiler unquoted, so it cannot be compiled under a path with a space.
// The relative path has none. Its install script compiles where it can download no binary, and a failure there fails
// the whole install, so this has to run before that script.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';

function findRecipe() {
  try {
    return createRequire(import.meta.url).resolve('sqlite3/binding.gyp');
  } catch {
    // In a clone, npm may run this before it has fetched anything.
    return undefined;
  }
}

const recipe = findRecipe();
if (recipe && /\s/.test(recipe)) {
  const mended = readFileSync(recipe, 'utf8').replace(/(?<=require\('node-addon-api'\)\.)include\b/g, 'include_dir');
  // It may be a hard link into a package manager's store.
  rmSync(recipe);
  writeFileSync(recipe, mended);
}

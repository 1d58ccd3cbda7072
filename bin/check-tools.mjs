// Runs before the build that npm makes when it packs this clone or installs it from git.
import { existsSync } from 'node:fs';

// For a global install, npm puts a clone's build tools in the global folder, and not in the clone.
if (!existsSync('node_modules/esbuild')) {
  console.error(`vgi-worker cannot be built without its tools. In a clone, run npm ci first.
To install it globally from git, pack it first:

  npm install --global "$(npm pack --silent git+URL)"
`);
  process.exitCode = 1;
}

import { existsSync, mkdirSync, realpathSync, writeFileSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { Command } from 'commander';
import { examples, functionsOption } from '../options.js';

interface BundleOptions {
  readonly functions: readonly string[];
  readonly output: string;
  readonly external?: readonly string[];
}

export function bundleCommand(): Command {
  return new Command('bundle')
    .summary('write the functions and their npm packages as one file')
    .description('Writes one .mjs file that --functions loads on any machine, with nothing installed beside it.')
    .addOption(functionsOption().makeOptionMandatory())
    .requiredOption('--output <file>', 'the .mjs file to write')
    .option('--external <package...>', 'packages to leave out, such as native addons')
    .addHelpText('after', examples('vgi-worker bundle --functions functions.ts --output dist/functions.mjs'))
    .action(async ({ functions, output, external = [] }: BundleOptions) => {
      if (!output.endsWith('.mjs')) throw new Error('The name of a bundle must end in .mjs');
      const { bundle } = await import('../../loader/bundle.js');
      const { code, inputs, relocated } = await bundle(functions, external);
      if (existsSync(output) && inputs.includes(realpathSync(output))) {
        throw new Error(`${output} is one of the files to bundle. Give --output another name`);
      }
      mkdirSync(dirname(output), { recursive: true });
      writeFileSync(output, code);
      for (const file of relocated) {
        console.error(`${relative('.', file)} may read files beside itself. It will look for them beside the bundle.`);
      }
    });
}

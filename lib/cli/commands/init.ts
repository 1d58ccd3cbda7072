import { Command } from 'commander';
import { examples } from '../options.js';

export function initCommand(): Command {
  return new Command('init')
    .summary('write a small project to start from')
    .description('Writes functions, a test and a query. No file that exists is changed.')
    .argument('[directory]', 'where to write it', '.')
    .addHelpText('after', examples('vgi-worker init my-functions'))
    .action(async (directory: string) => {
      const { writeProject } = await import('../starter/write-project.js');
      process.stdout.write(`${writeProject(directory).join('\n')}\n`);
    });
}

import { Command } from 'commander';
import { deleteMemo, memoDirectory, memoNames } from '../../state/memo/directory.js';
import { examples } from '../options.js';

export function memoCommand(): Command {
  const memo = new Command('memo')
    .summary('list or clear the results that functions have stored')
    .description('Manages the results that functions with `memoize` have stored.')
    .addHelpText('after', examples('vgi-worker memo list', 'vgi-worker memo clear crm-company'));
  memo.command('list').description('Shows each memo, with its number of results and its size.').action(list);
  memo.command('clear').description('Deletes one memo, or all of them.').argument('[name]').action(clear);
  return memo;
}

async function list(): Promise<void> {
  const { openMemo } = await import('../../state/memo/memo.js');
  const names = memoNames();
  if (names.length === 0) console.error(`There are no memos in ${memoDirectory()}`);
  for (const name of names) {
    const summary = await openMemo(name)
      .describe()
      .then(
        ({ results, bytes, lastStored }) =>
          `${results} results, ${(bytes / 2 ** 20).toFixed(1)} MB` +
          (lastStored ? `, last stored at ${new Date(lastStored).toISOString()}` : ''),
        (error: Error) => error.message,
      );
    console.log(`${name}: ${summary}`);
  }
}

function clear(chosen: string | undefined): void {
  const names = memoNames();
  if (chosen !== undefined && !names.includes(chosen)) {
    throw new Error(`There is no memo named ${chosen}. See vgi-worker memo list`);
  }
  for (const name of chosen === undefined ? names : [chosen]) {
    deleteMemo(name);
    console.error(`Deleted the memo ${name}`);
  }
}

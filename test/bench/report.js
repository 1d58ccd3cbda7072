const digits = (value, maximumFractionDigits) => value.toLocaleString('en', { maximumFractionDigits });

/** A figure, or nothing for one that was not measured. */
export const figure = (value) => (Number.isFinite(value) ? digits(value, 0) : '');

export const ratio = (value) =>
  Number.isFinite(value) ? `${value < 10 ? value.toFixed(value < 2 ? 2 : 1) : digits(value, 0)}×` : '';

/** Prints the head of a Markdown table, and gives the function that prints a row. */
export function startTable(title, headings) {
  const printRow = (...cells) => console.log(`| ${cells.join(' | ')} |`);
  console.log(`\n### ${title}\n`);
  printRow(...headings);
  printRow(...headings.map((_, column) => (column === 0 ? '---' : '--:')));
  return printRow;
}

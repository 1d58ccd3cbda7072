/** Languages whose names for the months are known. Node supplies the names. */
const LANGUAGES =
  'en de de-AT fr es pt it nl sv da nb fi is pl cs sk sl hr hu ro bg ru uk el tr id ms ca et lv lt af sw he ar hi th';

let languages: ReadonlyMap<string, number>[] | undefined;

/** For each language, the number of each month by its names, long and short, in lower case and without a full stop. */
export function monthNames(): readonly ReadonlyMap<string, number>[] {
  languages ??= LANGUAGES.split(' ').map((language) => {
    const numbers = new Map<string, number>();
    // Some languages inflect the month after a day.
    for (const options of [{ month: 'long' }, { month: 'long', day: 'numeric' }, { month: 'short' }] as const) {
      const format = new Intl.DateTimeFormat(language, { ...options, calendar: 'gregory', timeZone: 'UTC' });
      for (let month = 1; month <= 12; month++) {
        const part = format.formatToParts(Date.UTC(2000, month - 1)).find(({ type }) => type === 'month');
        const name = part?.value.toLowerCase().replace(/^d[e’] ?(?=\p{L}{4})(?<=[’ ])|\.$/gu, '') ?? '';
        if (/^[\p{L}\p{M}]{3,}$/u.test(name)) numbers.set(name, month);
      }
    }
    // Spreadsheets cut names to three letters. A stump that two months share, as juin and juillet do, names neither.
    const stumps = [...numbers].map(([name, month]) => [name.slice(0, 3), month] as const);
    for (const [stump, month] of stumps) {
      if (stumps.every(([other, number]) => other !== stump || number === month)) numbers.set(stump, month);
    }
    return numbers.set('sept', 9);
  });
  return languages;
}

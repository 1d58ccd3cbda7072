/** The words that mark totals. They decide only what structure and arithmetic leave open. */

/**
 * - `certain`: no one's name, such as `Subtotal` or `Total for March`.
 * - `word`: a word for a total and nothing else. It may be a name all the same.
 * - `phrase`: starts or ends with such a word, as both `Total sales` and `Total Fitness` do.
 * - `balance`: a balance, a count or an average, which no sum can confirm.
 */
export type Label = 'certain' | 'word' | 'phrase' | 'balance';

/** A label stands among the first cells of words in a row. Further on, where remarks are, it must be a single word. */
export const LABEL_CELLS = 3;

const WORDS = [
  'totals?|totale?s?|totali|totaux|totais|totaal|totalt|totalsumma|sum|sums|summe|summen|summa|suma|soma|somma|somme|som',
  'gesamt|insgesamt|ergebnis|résultat|i alt|ialt|yhteensä|samtals|kokku|kopā|iš viso|viso|razem|ogółem|łącznie|celkem',
  'součet|spolu|celkom|skupaj|ukupno|összesen|összeg|toplam|jumlah|jumla|kabuuan|tổng|tổng cộng|cộng|overall',
  'zbroj|gjithsej|guztira|cyfanswm|iomlán|cəmi|вкупно|барлығы|ընդամենը|სულ|एकूण|மொத்தம்|మొత్తం|ጠቅላላ',
  'zbir|sveukupno|skupno|súčet|celkově|kopsumma|totalen|totalsum|samlet|sumă|tot\\.|ytd|Σ|∑',
  'нийт|жалпы|жами|бардыгы|разам|усяго|сума|збир|ჯამი|کل|कुल योग|जम्मा|કુલ|ਕੁੱਲ|ಒಟ್ಟು|ആകെ|එකතුව|ยอดรวม|ລວມ|សរុប|စုစုပေါင်း',
  'итого?|всего|сумма|разом|всього|усього|общо|укупно|σύνολο|סה["״]כ|סך הכל|المجموع|الإجمالي|مجموع|جمع|कुल|योग|মোট|รวม',
  '[合总總総]\\p{Zs}*[計计数數]|計|集計|汇总|[합총] ?계|계',
].join('|');

const CERTAIN = [
  '(grand|sub|page|running|report)[- ]?totals?|totals?( for| of| pour| für| voor| para|:)\\s.+|grand sum|total result|sous[- ]total|total g[ée]n[ée]ral',
  'total geral|subtotaa?le?s?|eindtotaal|totale (generale|complessivo)|(zwischen|gesamt|end|teil)(summe|ergebnis)',
  'gesamt(betrag|wert)|jumlah besar|tổng số|del(summa|sum)|välisumma|mezisoučet|végösszeg|(ara|genel) toplam|suma końcowa|(общий|промежуточный) итог',
  '小\\p{Zs}*[計计]|소 ?계',
].join('|');

const BALANCE = [
  '(opening|closing|beginning|starting|ending|previous|final|daily) balance( (on|at|as) .+| \\d.*)?',
  '(balance )?(brought|carried) forward|balance (forward|[bc]/[fd]|(on|at|as) .+)',
  '(anfangs|end|tages|schluss|eröffnungs|begin|eind|start|slut)(saldo|bestand)|(alter|neuer) (kontostand|saldo)|übertrag',
  '(ancien|nouveau) solde|solde (initial|final|au .+)|saldo (inicial|final|anterior|iniziale|finale|do dia|del día|początkowe|końcowe)',
  'grand (count|average)|(record|row) count|(number|no\\.) of (records|rows)',
  '(ingående|utgående) (saldo|balans)|(входящий|исходящий) остаток|期[首初末](残高|余额)',
].join('|');

const COMPANY = /\b(ltd|limited|inc|llc|plc|corp|gmbh|s\.a|s\.?p\.?a|s\.?r\.?l|b\.v|pty)\.?$/i;
const REMAINDER =
  /^((all )?others?|misc\.?|miscellaneous|rest|unknown|sonstiges?|andere|autres?|otros|outros|altri)\b/i;
/** Among the data these are ordinary words. They label a figure only in a row that stands out. */
const FIGURE =
  /^(balance|saldo|solde|kontostand|average|avg|mean|median|count|minimum|maximum|anzahl|durchschnitt|mittelwert|moyenne|promedio):?$/i;
/** These may start the label of a total, but are as likely to start a name. */
const WEAK_WORDS = 'all|entire|whole|full year|alle|tous|todos|tutti|combined|ensemble|net|gross|jami|ttl|trailer';

/** What people put around a label to make it stand out. */
const MARKS = '[*=>:：\\s-]*';
const HAS_LABEL = new RegExp(
  `^${MARKS}(?:${WORDS}|${CERTAIN}|${BALANCE}|${WEAK_WORDS})(?![\\p{L}\\d])|(?:\\s(?:${WORDS}|${CERTAIN})|[合小総][計计])${MARKS}$`,
  'iu',
);
const IS_WORD = new RegExp(`^(?:${WORDS})$`, 'iu');
const IS_CERTAIN = new RegExp(`^(?:${CERTAIN})$`, 'iu');
const IS_BALANCE = new RegExp(`^(?:${BALANCE})$`, 'iu');

/** Matches a whole cell that may be more than a `phrase`. It runs in both JavaScript and DuckDB, ignoring case. */
export const LABEL_PATTERN = `${MARKS}(?:${BALANCE}|(?:.*\\s)?(?:${WORDS}|${CERTAIN}))${MARKS}`;
const IS_LABEL = new RegExp(`^${LABEL_PATTERN}$`, 'iu');

export function mayBeLabel(cell: string): boolean {
  return IS_LABEL.test(cell);
}

/** `above` is the nearest value above. A label that repeats it, as Excel's `North Total` does, is certain. */
export function labelOf(cell: string, above = ''): Label | undefined {
  const added = above && cell.startsWith(above) ? cell.slice(above.length) : '';
  if (added === ' Count' || added === ' Average') return 'balance';
  if (added === ' Result') return 'certain';
  if (!HAS_LABEL.test(cell) || COMPANY.test(cell)) return undefined;
  const text = cell.replace(new RegExp(`^${MARKS}|${MARKS}$`, 'g'), '');
  if (IS_BALANCE.test(text)) return 'balance';
  if (IS_CERTAIN.test(text)) return 'certain';
  if (IS_WORD.test(text)) return text === cell ? 'word' : 'certain';
  const rest = text.replace(above, '').replace(/^[\s:-]+|[\s:-]+$/g, '');
  return IS_WORD.test(rest) || IS_CERTAIN.test(rest) ? 'certain' : 'phrase';
}

export function wordLabelOf(cell: string): Label | undefined {
  return IS_WORD.test(cell) ? 'word' : undefined;
}

/** Whether the cell names a company or a remainder, and so no total. */
export function namesData(cell: string): boolean {
  return COMPANY.test(cell) || REMAINDER.test(cell);
}

/** Whether the cell could label a balance or a statistic. */
export function namesFigure(cell: string): boolean {
  return FIGURE.test(cell);
}

/** What `totals_row: skip` leaves out, whatever the arithmetic says. */
export const ENGLISH_TOTAL = /^(grand |sub-?)?totals?:?$/i;

import { DOUBLE, scalar, VARCHAR } from 'vgi-worker';

export const slugify = scalar({
  description: 'Text as it would stand in a URL',
  args: { text: VARCHAR },
  returns: VARCHAR,
  compute: ({ text }) =>
    text
      .normalize('NFD')
      .replace(/[\p{Mark}']/gu, '')
      .toLowerCase()
      .match(/[\p{Letter}\p{Number}]+/gu)
      ?.join('-') ?? '',
});

export const formatEuros = scalar({
  description: 'An amount of euros as a locale writes it',
  args: { amount: DOUBLE, locale: VARCHAR },
  returns: VARCHAR,
  compute: ({ amount, locale }) => amount.toLocaleString(locale, { style: 'currency', currency: 'EUR' }),
});

import { BIGINT, INTEGER, named, table, VARCHAR } from 'vgi-worker';

interface Page {
  total: number;
  items: { id: number; title: string | null }[];
}

async function fetchPage(url: string, page: number, size: number, signal: AbortSignal): Promise<Page> {
  const address = new URL(url);
  address.searchParams.set('page', String(page));
  address.searchParams.set('size', String(size));
  const response = await fetch(address, { signal });
  if (!response.ok) throw new Error(`page ${page} answered ${response.status} ${response.statusText}`);
  return (await response.json()) as Page;
}

export const pagedApi = table({
  description: 'Reads an API that answers ?page=0&size=100 with { total, items }, several pages at a time',
  args: { url: VARCHAR, page_size: named(INTEGER, 100) },
  columns: { id: BIGINT, title: VARCHAR },
  batchIndex: true,
  maxStreams: 4,
  onBind({ args }) {
    if (args.page_size < 1) throw new Error('page_size must be at least 1');
  },
  async *splits({ url, page_size }, { signal }) {
    const { total } = await fetchPage(url, 0, 1, signal);
    for (let page = 0; page * page_size < total; page++) yield page;
  },
  async *rows({ url, page_size }, { split, signal, count }) {
    const { items } = await fetchPage(url, split, page_size, signal);
    count('pages');
    for (const { id, title } of items) yield { id, title };
  },
});

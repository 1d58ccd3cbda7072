import { BIGINT, STRUCT, scalar, secret, VARCHAR } from 'vgi-worker';

interface Customer {
  name: string;
  country: string;
}

export const lookUpCustomer = scalar({
  description: "A customer from an API's /customers/ID, or NULL if it has none",
  examples: ["CREATE SECRET (TYPE crm, url 'http://127.0.0.1:8080', token '…'); SELECT look_up_customer(7).name"],
  args: { id: BIGINT },
  returns: STRUCT({ name: VARCHAR, country: VARCHAR }),
  secrets: { crm: secret('crm', { url: VARCHAR, token: VARCHAR }) },
  concurrency: 8,
  async compute({ id }, { secrets: { crm }, signal }) {
    const headers = { authorization: `Bearer ${crm.token}` };
    const response = await fetch(`${crm.url}/customers/${id}`, { headers, signal });
    if (response.status === 404) return null;
    if (!response.ok) throw new Error(`customer ${id} answered ${response.status} ${response.statusText}`);
    const { name, country } = (await response.json()) as Customer;
    return { name, country };
  },
});

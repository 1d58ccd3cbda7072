import t from 'tap';
import { wireClient } from '../support/wire-client.js';

const worker = wireClient(t, 'fixtures/frames/functions.ts');
const outcome = ({ metadata }) => [metadata.get('vgi_rpc.error_kind'), metadata.get('vgi_rpc.log_message')];

t.test('a request in another protocol is refused, and the worker goes on', async (t) => {
  const refusals = [
    [{ 'vgi_rpc.protocol': undefined }, 'protocol_not_specified', /names no protocol/],
    [{ 'vgi_rpc.protocol': 'vgi.v1' }, 'protocol_not_supported', /speaks vgi\.v2, not vgi\.v1/],
    [{ 'vgi_rpc.protocol_version': '2.3.0' }, 'protocol_version_mismatch', /2\.3\.0 .* 2\.2: upgrade vgi-worker/],
    [{ 'vgi_rpc.protocol_version': '1.9.0' }, 'protocol_version_mismatch', /upgrade the client/],
    [{ 'vgi_rpc.protocol_version': undefined }, 'protocol_version_mismatch', /\(none\)/],
    [{ 'vgi_rpc.request_version': '2' }, 'protocol_version_mismatch', /request version 2/],
    [{ 'vgi_rpc.method': 'constructor' }, 'method_not_implemented', /does not implement constructor/],
  ];
  for (const [metadata, ...expected] of refusals)
    t.match(outcome(await worker.call('catalog_version', { metadata })), expected);

  const patched = await worker.call('catalog_version', { metadata: { 'vgi_rpc.protocol_version': '2.0.7' } });
  t.strictSame([patched.rowCount, patched.metadata.size], [1, 0], 'the patch number does not matter');
});

t.test('optional methods get a neutral success', async (t) => {
  for (const method of ['catalog_copy_from_formats', 'catalog_schema_contents_indexes', 'catalog_detach']) {
    t.equal((await worker.call(method)).metadata.size, 0, method);
  }
  const options = await worker.call('__transport_options__', { metadata: { 'vgi_rpc.protocol': undefined } });
  t.strictSame([...options.metadata], [['vgi_rpc.transport.shm', 'false']]);
});

t.test('a request that lacks a field is an error reply', async (t) => {
  t.match(outcome(await worker.call('bind'))[1], 'the field request must be Binary, but is missing');
});

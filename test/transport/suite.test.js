import t from 'tap';
import { needing, TRANSPORTS } from '../support/servers.js';
import { open, temporaryDirectory } from '../support/sql.js';
import { FUNCTIONS, setupIn, sqlSuite } from './suite.js';

for (const [transport, programs] of Object.entries(TRANSPORTS)) {
  await t.test(transport, needing(...programs), async (t) => {
    await sqlSuite(t, await open(t, FUNCTIONS, { transport, threads: 2, setup: setupIn(temporaryDirectory()) }));
  });
}

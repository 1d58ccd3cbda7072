import { Catalogs } from '#lib/catalog/catalogs';
import { describeError } from '#lib/errors';

/** The message with which a file is refused, if `define` gives its one export. */
export function loadError(define) {
  try {
    const modules = [{ path: 'f.ts', exports: { f: define() } }];
    return new Catalogs({ version: 1, modules }).main.main.listing && 'it loaded';
  } catch (error) {
    return describeError(error);
  }
}

/** The tag of an attached catalog that lists its global functions, as a JSON array of names. */
export const GLOBALS_TAG = 'vgi_worker_globals';

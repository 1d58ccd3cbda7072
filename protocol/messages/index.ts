import { AGGREGATE_METHODS } from './aggregates.js';
import { CATALOG_METHODS } from './catalog.js';
import { FUNCTION_METHODS } from './functions.js';

/** Every unary method that we serve. A request lists only the fields that we read; a reply lists them all. */
export const METHODS = { ...FUNCTION_METHODS, ...AGGREGATE_METHODS, ...CATALOG_METHODS };

export type MethodName = keyof typeof METHODS;

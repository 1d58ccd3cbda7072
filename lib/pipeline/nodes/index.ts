import { dataGroup } from './data-group.js';
import { dataSort } from './data-sort.js';
import { fileSource } from './file-source.js';

export const NODE_TYPES = {
  'file.source': fileSource,
  'data.group': dataGroup,
  'data.sort': dataSort,
};

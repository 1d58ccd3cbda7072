export { Decimal } from './decimal.js';
export { Interval } from './interval.js';
export { SqlDate } from './sql-date.js';
export { Time } from './time.js';
export { TimeTz } from './time-tz.js';
export { Timestamp, type TimestampUnit } from './timestamp.js';

// Importing just the schema modules of apache-arrow keeps its vectors and builders out of every start-up.
export { DateUnit, IntervalUnit, Precision, TimeUnit, Type, UnionMode } from 'apache-arrow/enum';
export { Field, Schema } from 'apache-arrow/schema';
export * from 'apache-arrow/type';

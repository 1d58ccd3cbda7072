/** Kept apart, so that telling pipelines from scripts loads no YAML parser. */
export function isPipelineFile(path: string): boolean {
  return /\.ya?ml$/i.test(path);
}

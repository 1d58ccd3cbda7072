const wereAskedFor = process.sourceMapsEnabled;
let wereOn = false;
let pauses = 0;

/**
 * Turns source maps off until the function that it returns is called, unless Node was started with them on.
 * While they are on, Node reads the map of every file that it loads, which slows a large package by a quarter.
 */
export function pauseSourceMaps(): () => void {
  if (pauses++ === 0) wereOn = process.sourceMapsEnabled;
  process.setSourceMapsEnabled(wereAskedFor);
  return () => {
    if (--pauses === 0) process.setSourceMapsEnabled(wereOn);
  };
}

export function requireWithoutSourceMaps(require: NodeJS.Require, name: string): unknown {
  const resume = pauseSourceMaps();
  try {
    return require(name);
  } finally {
    resume();
  }
}

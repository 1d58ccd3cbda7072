// Node's own `import()`. The bundle cannot call it directly, because it runs from cached V8 bytecode.
module.exports = (url) => import(url);

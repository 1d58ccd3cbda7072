import { unknownName } from '../mistake.js';
import type { NodeType, Step } from '../nodes/node-type.js';
import type { Setting } from './setting.js';

export interface PipelineNode {
  readonly setting: Setting;
  readonly type: NodeType;
  readonly step: Step;
}

interface Edge {
  readonly setting: Setting;
  readonly from: PipelineNode;
  readonly to: PipelineNode;
}

/** Puts the nodes in the order that rows pass through them. The edges must join them all into one chain. */
export function chainNodes(nodes: readonly PipelineNode[], edgeSettings: readonly Setting[]): PipelineNode[] {
  const edgeInto = new Map<PipelineNode, Edge>();
  const upstreamOf = (node: PipelineNode): PipelineNode[] => {
    const edge = edgeInto.get(node);
    return edge ? [...upstreamOf(edge.from), node] : [node];
  };

  for (const setting of edgeSettings) {
    const edge = readEdge(setting, nodes);
    const upstream = upstreamOf(edge.from);
    if (upstream.includes(edge.to)) {
      const cycle = [...upstream.slice(upstream.indexOf(edge.to)), edge.to].map(nameOf);
      throw setting.mistake(`this edge makes a cycle: ${cycle.join(' -> ')}`);
    }
    const earlier = edgeInto.get(edge.to);
    if (earlier) throw setting.mistake(`${nameOf(edge.to)} already takes its input from ${nameOf(earlier.from)}`);
    edgeInto.set(edge.to, edge);
  }

  const feeding = new Set([...edgeInto.values()].map(({ from }) => from));
  const [last, other] = nodes.filter((node) => !feeding.has(node));
  if (last && other) {
    throw other.setting.mistake(
      `a pipeline has one result, but no edge leaves ${nameOf(last)} or ${nameOf(other)}. ` +
        `Add one under "edges", such as "${nameOf(last)}.${last.type.output} -> ${nameOf(other)}.input"`,
    );
  }
  return last ? upstreamOf(last) : [];
}

function readEdge(setting: Setting, nodes: readonly PipelineNode[]): Edge {
  const ends = /^\s*(.+)\.([^.]+?)\s*->\s*(.+)\.([^.]+?)\s*$/.exec(setting.isMap ? '' : setting.text());
  if (!ends) throw setting.mistake('write an edge as "node.port -> node.port"');
  const [, fromName = '', fromPort = '', toName = '', toPort = ''] = ends;

  const end = (name: string, side: 'input' | 'output', port: string): PipelineNode => {
    const node = nodes.find((candidate) => nameOf(candidate) === name);
    if (!node) throw setting.mistake(unknownName('node', name, nodes.map(nameOf)));
    const expected = node.type[side];
    if (expected === undefined) throw setting.mistake(`${name} is a source, so it has no input port`);
    if (port !== expected) throw setting.mistake(`${name}: ${unknownName(`${side} port`, port, [expected])}`);
    return node;
  };
  return { setting, from: end(fromName, 'output', fromPort), to: end(toName, 'input', toPort) };
}

function nameOf(node: PipelineNode): string {
  return node.setting.name;
}

import { unknownName } from '../mistake.js';
import type { NodeType, Step } from '../nodes/node-type.js';
import type { Setting } from './setting.js';

export interface PipelineNode {
  readonly step: Step;
  /** What feeds each input port. A port with no edge takes the pipeline's own input. */
  readonly inputs: (PipelineNode | undefined)[];
}

/** A node of the YAML file. */
export interface WrittenNode extends PipelineNode {
  readonly setting: Setting;
  readonly type: NodeType;
  readonly inputs: (WrittenNode | undefined)[];
}

/** Joins the nodes by their edges, and puts each after those that feed it. The last gives the result. */
export function connectNodes(nodes: readonly WrittenNode[], edges: readonly Setting[]): WrittenNode[] {
  for (const edge of edges) addEdge(edge, nodes);

  const feeding = new Set(nodes.flatMap(({ inputs }) => inputs));
  const [last, other] = nodes.filter((node) => !feeding.has(node));
  if (last && other) {
    const open = openPorts(nodes).find(({ node }) => node !== last && !upstreamOf(last).has(node));
    const example = open ? `, such as "${nameOf(last)}.${last.type.output} -> ${open.name}"` : '';
    throw other.setting.mistake(
      `a pipeline has one result, but no edge leaves ${nameOf(last)} or ${nameOf(other)}. Add one under "edges"${example}`,
    );
  }
  const hasSource = nodes.some(({ inputs }) => inputs.length === 0);
  const unfed = openPorts(nodes).at(hasSource ? 0 : 1);
  if (unfed) throw unfed.node.setting.mistake(`no edge leads to ${unfed.name}. Add one under "edges"`);
  return last ? [...upstreamOf(last)] : [];
}

function addEdge(edge: Setting, nodes: readonly WrittenNode[]): void {
  const ends = /^\s*(.+)\.([^.]+?)\s*->\s*(.+)\.([^.]+?)\s*$/.exec(edge.isMap ? '' : edge.text());
  if (!ends) throw edge.mistake('write an edge as "node.port -> node.port"');
  const [, fromName = '', fromPort = '', toName = '', toPort = ''] = ends;
  const named = (name: string): WrittenNode => {
    const node = nodes.find((candidate) => nameOf(candidate) === name);
    if (!node) throw edge.mistake(unknownName('node', name, nodes.map(nameOf)));
    return node;
  };

  const from = named(fromName);
  if (fromPort !== from.type.output) {
    throw edge.mistake(`${fromName}: ${unknownName('output port', fromPort, [from.type.output])}`);
  }
  const to = named(toName);
  if (to.inputs.length === 0) throw edge.mistake(`${toName} is a source, so it has no input port`);
  const port = to.type.inputs.indexOf(toPort);
  if (port < 0) throw edge.mistake(`${toName}: ${unknownName('input port', toPort, to.type.inputs)}`);

  const between = [...upstreamOf(from)].filter((node) => upstreamOf(node).has(to));
  if (between.length > 0) throw edge.mistake(`this edge makes a cycle: ${[...between, to].map(nameOf).join(' -> ')}`);
  const earlier = to.inputs[port];
  if (earlier) throw edge.mistake(`${toName} already takes its ${toPort} from ${nameOf(earlier)}`);
  to.inputs[port] = from;
}

/** The node and all that feed it, each after its inputs. */
function upstreamOf(node: WrittenNode, found = new Set<WrittenNode>()): Set<WrittenNode> {
  for (const input of node.inputs) if (input && !found.has(input)) upstreamOf(input, found);
  return found.add(node);
}

function openPorts(nodes: readonly WrittenNode[]): { node: WrittenNode; name: string }[] {
  return nodes.flatMap((node) =>
    node.type.inputs.flatMap((port, at) => (node.inputs[at] ? [] : [{ node, name: `${nameOf(node)}.${port}` }])),
  );
}

function nameOf(node: WrittenNode): string {
  return node.setting.name;
}

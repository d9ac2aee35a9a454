import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel } from "@dagrejs/dagre";
import type { RanNode } from "../types";
import type { Part } from "./scopes";

export interface Box {
  part: Part;
  isOpen: boolean;
  left: number;
  top: number;
  width: number;
  height: number;
}

export interface Drawing {
  width: number;
  height: number;
  /** A scope comes before what is in it. */
  boxes: Box[];
  arrows: { path: string; crossesDevices: boolean }[];
}

const HEIGHT = 44;
const TITLE_HEIGHT = 14;
const LETTER_WIDTH = 8.4;

function widthOf(part: Part): number {
  return Math.min(Math.max(part.label.length * LETTER_WIDTH + 52, 148), 280);
}

/** Rounds the corners, by curving from the middle of each stretch to the middle of the next. */
function pathThrough(points: { x: number; y: number }[]): string {
  const commands = points.map(({ x, y }, place) => {
    const next = points[place + 1];
    if (place === 0 || !next) return `${place === 0 ? "M" : "L"}${x} ${y}`;
    return `Q${x} ${y} ${(x + next.x) / 2} ${(y + next.y) / 2}`;
  });
  return commands.join("");
}

export function draw(nodes: RanNode[], parts: Part[], open: Set<string>): Drawing {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>({ compound: true });
  graph.setGraph({ nodesep: 14, ranksep: 20, edgesep: 16, marginx: 8, marginy: 8 });
  const shown: { part: Part; isOpen: boolean }[] = [];
  const holders = new Map<number, string>();
  const add = (part: Part, parent?: Part) => {
    const isOpen = part.children.length > 0 && open.has(part.id);
    shown.push({ part, isOpen });
    graph.setNode(part.id, { width: widthOf(part), height: HEIGHT });
    if (parent) graph.setParent(part.id, parent.id);
    for (const child of isOpen ? part.children : []) add(child, part);
    for (const place of isOpen ? [] : part.nodes) holders.set(place, part.id);
  };
  for (const part of parts) add(part);

  const isVariable = (place: number) => nodes[place]?.operation === "ReadVariableOp";
  const crossing = new Set<string>();
  for (const [place, node] of nodes.entries()) {
    for (const input of node.inputs) {
      const [from, to] = [holders.get(input), holders.get(place)];
      if (!from || !to || from === to) continue;
      // What meets a variable stays above it, and so above the scope that it is in.
      const meetsVariable =
        !isVariable(input) && node.inputs.some((other) => isVariable(other) && holders.get(other) !== to);
      graph.setEdge(from, to, { minlen: meetsVariable ? 2 : 1 });
      if (nodes[input]?.device !== node.device) crossing.add(`${from}\n${to}`);
    }
  }
  layout(graph);

  const boxes = shown.map((box) => {
    const { x = 0, y = 0, width, height } = graph.node(box.part.id);
    return { ...box, left: x - width / 2, top: y - height / 2, width, height };
  });
  // Dagre leaves no room for a scope's title, so all that lies below one moves down.
  const titles = [...new Set(boxes.filter((box) => box.isOpen).map((box) => box.top))];
  const lowered = (y: number) => y + TITLE_HEIGHT * titles.filter((top) => top < y).length;
  return {
    width: graph.graph().width ?? 0,
    height: lowered(graph.graph().height ?? 0),
    boxes: boxes.map((box) => ({
      ...box,
      top: lowered(box.top),
      height: lowered(box.top + box.height) - lowered(box.top),
    })),
    arrows: graph.edges().map((edge) => ({
      path: pathThrough((graph.edge(edge).points ?? []).map(({ x, y }) => ({ x, y: lowered(y) }))),
      crossesDevices: crossing.has(`${edge.v}\n${edge.w}`),
    })),
  };
}

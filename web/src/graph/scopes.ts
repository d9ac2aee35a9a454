import type { RanNode } from "../types";

/** An operation, or a scope of them. */
export interface Part {
  id: string;
  label: string;
  /** What moves it. */
  pattern: string;
  /** The places of all its operations. */
  nodes: number[];
  children: Part[];
}

const MOST_SIBLINGS = 10;
const MOST_SHOWN_AT_FIRST = 24;
const SMALL_SCOPE = 6;

function scope(label: string, pattern: string, children: Part[]): Part {
  return { id: pattern, label, pattern, nodes: children.flatMap((child) => child.nodes), children };
}

/**
 * Keras puts all of a ResNet's layers in one scope, under names such as conv2_block1_1_conv. So many siblings are grouped
 * by the words that their names start with, unless only a number tells them apart, as in dense_1 and dense_2.
 */
function grouped(path: string, siblings: Part[], words: number): Part[] {
  if (siblings.length <= MOST_SIBLINGS) return siblings;
  const stemOf = ({ label, children }: Part) => {
    const parts = label.split("_");
    return children.length > 0 && /[a-z]/i.test(parts.slice(words).join("")) ? parts.slice(0, words).join("_") : label;
  };
  return [...Map.groupBy(siblings, stemOf)].flatMap(([stem, members]) => {
    if (members.length === 1 || members.some(({ label }) => label === stem)) return members;
    return [scope(stem, `${path}${stem}_*`, grouped(path, members, words + 1))];
  });
}

function partsBelow(nodes: RanNode[], places: number[], path: string): Part[] {
  const rest = (place: number) => nodes[place]?.name.slice(path.length) ?? "";
  const byScope = Map.groupBy(places, (place) => rest(place).slice(0, rest(place).indexOf("/") + 1));
  const parts = [...byScope].flatMap(([name, members]): Part[] => {
    if (name) return [scope(name.slice(0, -1), `${path}${name}*`, partsBelow(nodes, members, path + name))];
    return members.map((place) => ({
      id: `${place}`,
      label: rest(place),
      pattern: path + rest(place),
      nodes: [place],
      children: [],
    }));
  });
  return grouped(path, parts, 1);
}

/** A scope around a single thing would be a box for nothing. */
function simplified(part: Part): Part {
  const children = part.children.map(simplified);
  const [only] = children;
  return { ...part, children: only && children.length === 1 ? only.children : children };
}

/** The outermost parts of the operations at these places. */
export function partsOf(nodes: RanNode[], places: number[]): Part[] {
  return partsBelow(nodes, places, "").map(simplified);
}

/** As far as stays readable. The steps of preprocessing say more than their operations would. */
export function openAtFirst(parts: Part[]): string[] {
  const outer = parts.filter((part) => part.children.length <= MOST_SHOWN_AT_FIRST);
  const layers = outer.filter((part) => part.label !== "prepare").flatMap((part) => part.children);
  const isSmall = layers.flatMap((layer) => layer.nodes).length <= SMALL_SCOPE;
  return [...outer, ...(isSmall ? layers : [])].map((part) => part.id);
}

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { countOf } from "../format";
import type { Device, RanNode } from "../types";
import { colourOf, Scroller } from "../widgets";
import { type Box, draw } from "./layout";
import { openAtFirst, type Part, partsOf } from "./scopes";

interface Props {
  nodes: RanNode[];
  devices: Device[];
  selected: string;
  onSelect: (part: Part) => void;
}

interface NodeProps extends Props {
  box: Box;
  onToggle: () => void;
}

/** By device, the largest first. */
function sharesOf(members: RanNode[]): [string, RanNode[]][] {
  return [...Map.groupBy(members, (node) => node.device)].sort(([, one], [, other]) => other.length - one.length);
}

function Stripes({ members, devices }: { members: RanNode[]; devices: Device[] }) {
  return (
    <span class="stripes">
      {sharesOf(members).map(([device, own]) => (
        <span key={device} class={colourOf(devices, device)} style={{ flexGrow: own.length }} />
      ))}
    </span>
  );
}

function Node({ box: { part, isOpen, ...place }, nodes, devices, selected, onSelect, onToggle }: NodeProps) {
  const members = part.nodes.flatMap((member) => nodes[member] ?? []);
  const where = [...new Set(members.map((node) => `${node.device} (${node.processor})`))].join(", ");
  const what = members.length === 1 ? members[0]?.operation : countOf(members.length, "operation");
  const colour = colourOf(devices, sharesOf(members)[0]?.[0] ?? null);
  return (
    <div
      class={`node ${colour} ${isOpen ? "open" : ""}`}
      style={Object.fromEntries(Object.entries(place).map(([side, length]) => [side, `${length}px`]))}
    >
      <button
        type="button"
        class="name"
        title={`${part.pattern}: ${what} on ${where}`}
        aria-label={`${part.label}: ${what} on ${where}`}
        aria-pressed={part.pattern === selected}
        onClick={() => onSelect(part)}
      >
        <span>{what === "ReadVariableOp" ? "variable" : part.label}</span>
        {!isOpen && <span class="note">{what}</span>}
      </button>
      {part.children.length > 0 && (
        <button
          type="button"
          class="fold"
          aria-label={`Unfold ${part.label}`}
          aria-expanded={isOpen}
          onClick={onToggle}
        >
          {isOpen ? "−" : "+"}
        </button>
      )}
      {!isOpen && <Stripes members={members} devices={devices} />}
    </div>
  );
}

export function Diagram(props: Props) {
  const { nodes, devices } = props;
  const copies = useMemo(() => Map.groupBy(nodes, (node) => node.copy), [nodes]);
  const [chosen, setChosen] = useState("");
  const copy = copies.has(chosen) ? chosen : nodes[0]?.copy;
  // Only the user's changes are kept, so that they outlast a run that moves something.
  const [toggled, setToggled] = useState(new Set<string>());
  const drawing = useMemo(() => {
    const parts = partsOf(
      nodes,
      [...nodes.keys()].filter((place) => nodes[place]?.copy === copy),
    );
    return draw(nodes, parts, toggled.symmetricDifference(new Set(openAtFirst(parts))));
  }, [nodes, copy, toggled]);
  const sheet = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    // On a narrow screen, the graph's start is brought into view.
    const frame = sheet.current?.parentElement;
    const [start] = drawing.boxes.toSorted((one, other) => one.top - other.top);
    if (start) frame?.scrollTo({ left: start.left + (start.width - frame.clientWidth) / 2 });
  }, [nodes, copy]);
  return (
    <>
      <div class="copies">
        {[...copies].map(([name, members]) => (
          <div key={name} class={`node ${colourOf(devices, name)}`}>
            <button type="button" class="name" aria-pressed={name === copy} onClick={() => setChosen(name)}>
              <span>{name}'s copy</span>
              <span class="note">{countOf(members.length, "operation")}</span>
            </button>
            <Stripes members={members} devices={devices} />
          </div>
        ))}
      </div>
      <Scroller label="Computation graph">
        <div ref={sheet} class="diagram" style={{ width: `${drawing.width}px`, height: `${drawing.height}px` }}>
          {drawing.boxes.map((box) => (
            <Node
              key={box.part.id}
              {...props}
              box={box}
              onToggle={() => setToggled(toggled.symmetricDifference(new Set([box.part.id])))}
            />
          ))}
          <svg width={drawing.width} height={drawing.height} aria-hidden="true">
            <marker
              id="arrow"
              viewBox="0 0 8 8"
              refX="7"
              refY="4"
              markerWidth="8"
              markerHeight="8"
              markerUnits="userSpaceOnUse"
              orient="auto"
            >
              <path d="M0 0L8 4L0 8z" />
            </marker>
            {drawing.arrows.map(({ path, crossesDevices }) => (
              <path key={path} class={crossesDevices ? "arrow crossing" : "arrow"} d={path} marker-end="url(#arrow)" />
            ))}
          </svg>
        </div>
      </Scroller>
    </>
  );
}

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { classes, pixels } from "../format";
import type { NodeTrace, Verdict } from "../types";
import { Card, timeOf } from "./Card";
import { allGroups, type Edge, fold, foldedAtFirst, groupsOf, type Item } from "./fold";
import { layOut } from "./layout";
import { neighbour } from "./navigate";
import { useViewport } from "./useViewport";

interface Props {
  nodes: NodeTrace[];
  /** What became of the id being followed, if one is. */
  verdicts?: Verdict[];
  selected?: string;
  onSelect: (node?: string) => void;
  /** The start of the toolbar. */
  children: ComponentChildren;
}

/** Folds and lays out the nodes. A run of the same shape keeps its folds and its layout. */
function useDrawing(nodes: NodeTrace[]) {
  const shape = useMemo(() => JSON.stringify(nodes.map(({ id, inputs, reads }) => [id, inputs, reads])), [nodes]);
  const atFirst = useMemo(() => foldedAtFirst(nodes), [shape]);
  const [choice, setChoice] = useState({ shape, folded: atFirst });
  const folded = choice.shape === shape ? choice.folded : atFirst;
  const { items, edges } = useMemo(() => fold(nodes, folded), [nodes, folded]);
  const layout = useMemo(() => layOut(items, edges), [shape, folded]);
  return {
    items,
    edges,
    layout,
    folded,
    setFolded: (now: Iterable<string>) => setChoice({ shape, folded: new Set(now) }),
  };
}

export function Graph({ nodes, verdicts, selected, onSelect, children }: Props) {
  const { items, edges, layout, folded, setFolded } = useDrawing(nodes);
  const { pane, zoom, zoomBy, fit, handlers } = useViewport(layout);
  const [cursor, setCursor] = useState("");
  const takeFocus = useRef(false);
  const current =
    items.find(({ id }) => id === cursor) ?? items.find(({ id }) => id.startsWith(`${cursor}/`)) ?? items[0];
  const byNode = verdicts && new Map(verdicts.map((verdict) => [verdict.node, verdict]));
  const groups = allGroups(nodes);
  const longest = Math.max(...items.map(({ members }) => timeOf(members)));

  const reveal = (id: string) => {
    if (groupsOf(id).some((group) => folded.has(group)))
      setFolded([...folded].filter((group) => !groupsOf(id).includes(group)));
    setCursor(id);
  };
  useLayoutEffect(() => {
    if (selected !== undefined) reveal(selected);
  }, [selected]);
  useLayoutEffect(() => {
    const card = pane.current?.querySelector<HTMLElement>('.card[tabindex="0"]');
    if (takeFocus.current) card?.focus({ preventScroll: true });
    takeFocus.current = false;
    // On a narrow screen this scrolls the whole page, so it waits until a card has been chosen.
    if (cursor) card?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [current?.id, layout]);

  const moveTo = (id: string) => {
    takeFocus.current = id !== current?.id;
    setCursor(id);
    if (nodes.some((node) => node.id === id)) onSelect(id);
  };
  const toggle = (group: string) => {
    setFolded(folded.has(group) ? [...folded].filter((other) => other !== group) : [...folded, group]);
    if (selected?.startsWith(`${group}/`)) onSelect(undefined);
    setCursor(group);
    takeFocus.current = true;
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (!current || event.ctrlKey || event.metaKey || event.altKey) return;
    const next = neighbour(current.id, event.key, layout, edges);
    const around = groupsOf(current.id).at(-1);
    if (next !== undefined) moveTo(next);
    else if (event.key === "Backspace" && around !== undefined) toggle(around);
    else return;
    event.preventDefault();
  };
  const find = (input: HTMLInputElement) => {
    const wanted = input.value.trim().toLowerCase();
    const names = [...groups, ...nodes.map(({ id }) => id)];
    const match =
      names.find((id) => id.toLowerCase() === wanted) ?? names.find((id) => id.toLowerCase().includes(wanted));
    input.ariaInvalid = String(wanted !== "" && match === undefined);
    if (!wanted || match === undefined) return;
    setFolded([...folded].filter((group) => group !== match && !groupsOf(match).includes(group)));
    setCursor(match);
    onSelect(nodes.some(({ id }) => id === match) ? match : undefined);
  };
  const edgeClass = ({ from, to, flows }: Edge) =>
    classes(
      flows.length === 0 && "reads",
      byNode &&
        (flows.some((flow) => byNode.get(flow.from)?.outcome === "kept" && byNode.has(flow.to)) ? "carried" : "unmet"),
      (from === selected || to === selected) && "near",
    );
  const click = (item: Item) => (item.folded ? toggle(item.id) : moveTo(item.id));

  return (
    <>
      <div class="toolbar">
        {children}
        <input
          id="find"
          type="search"
          list="node-ids"
          placeholder="Find a node"
          aria-label="Find a node"
          onChange={(e) => find(e.currentTarget)}
          onKeyDown={(e) => e.key === "Enter" && find(e.currentTarget)}
        />
        <datalist id="node-ids">
          {[...new Set([...groups, ...nodes.map(({ id }) => id)])].map((id) => (
            <option key={id} value={id} />
          ))}
        </datalist>
        {groups.size > 0 && (
          <button id="fold" onClick={() => setFolded(folded.size > 0 ? [] : groups)}>
            {folded.size > 0 ? "Unfold all" : "Fold all"}
          </button>
        )}
        <button aria-label="Zoom out" onClick={() => zoomBy(0.8)}>
          −
        </button>
        <button aria-label="Zoom in" onClick={() => zoomBy(1.25)}>
          +
        </button>
        <button onClick={fit}>Fit</button>
      </div>
      <div class="pane" ref={pane} onKeyDown={onKeyDown} {...handlers}>
        <div class="extent" style={pixels({ width: layout.width * zoom, height: layout.height * zoom })}>
          <div class="drawing" style={{ scale: String(zoom) }}>
            {[...layout.frames].map(([group, box]) => (
              <div key={group} class="frame" style={pixels(box)}>
                <button data-group={group} tabIndex={-1} title={`Fold ${group}`} onClick={() => toggle(group)}>
                  ▾ {group.split("/").at(-1)}
                </button>
              </div>
            ))}
            <svg width={layout.width} height={layout.height} aria-hidden="true">
              {edges.map((edge, i) => (
                <path key={i} d={layout.paths[i]} class={edgeClass(edge)} />
              ))}
            </svg>
            {items.map((item) => (
              <Card
                key={item.id}
                item={item}
                box={layout.cards.get(item.id)}
                longest={longest}
                verdicts={byNode}
                selected={item.id === selected}
                tabStop={item === current}
                onClick={() => click(item)}
              />
            ))}
          </div>
        </div>
      </div>
    </>
  );
}

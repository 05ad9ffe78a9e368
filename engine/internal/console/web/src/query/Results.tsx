import { useState } from "preact/hooks";
import { count, plain, score } from "../format";
import { type Column, Table } from "../Table";
import type { Answer, Candidate, NodeTrace } from "../types";
import { candidateColumns, NodeLink } from "./links";

const pageSize = 200;
const channelsShown = 5;

interface Actions {
  onAsk: (id: string) => void;
  onSelect: (node: string) => void;
}

export function Results({ answer, nodes, ...actions }: { answer: Answer; nodes: NodeTrace[] } & Actions) {
  if (!answer.results) return <p class="empty">The request failed, so there are no results.</p>;
  const outputs = Object.entries(answer.results);
  return (
    <>
      <DryNodes nodes={nodes} onSelect={actions.onSelect} />
      {outputs.map(([name, candidates]) => (
        <div key={name}>
          {outputs.length > 1 && <h3>{name}</h3>}
          <Output name={name} candidates={candidates} {...actions} />
        </div>
      ))}
    </>
  );
}

/** Names the nodes where the candidates ran out: the first place to look when a page is short or odd. */
function DryNodes({ nodes, onSelect }: { nodes: NodeTrace[]; onSelect: Actions["onSelect"] }) {
  const full = new Set(nodes.filter((node) => node.count > 0).map((node) => node.id));
  const dry = nodes.filter(
    (n) => n.status === "ok" && n.count === 0 && (n.inputs.length === 0 || n.inputs.some((id) => full.has(id))),
  );
  if (dry.length === 0) return null;
  return (
    <p class="dry">
      Nothing came out of
      {dry.slice(0, 8).map(({ id }) => (
        <NodeLink key={id} id={id} onSelect={onSelect} />
      ))}
      {dry.length > 8 && `and ${count(dry.length - 8)} more`}
    </p>
  );
}

function Output({ name, candidates, onAsk, onSelect }: { name: string; candidates: Candidate[] } & Actions) {
  const [shown, setShown] = useState(pageSize);
  if (candidates.length === 0)
    return <p class="empty">No results. Type an id that you expected into “Why?” and run again.</p>;
  const columns: Column<Candidate>[] = [
    ...candidateColumns(onAsk),
    ...Object.keys(candidates[0]?.fields ?? {}).map((field) => ({
      title: field,
      numeric: candidates.some(({ fields }) => ["number", "bigint"].includes(typeof fields?.[field])),
      cell: ({ fields }: Candidate) => (
        <span class={fields?.[field] === null ? "muted" : "value"} title={plain(fields?.[field])}>
          {plain(fields?.[field])}
        </span>
      ),
    })),
    ...channelColumns(candidates, onSelect),
  ];
  return (
    <>
      <Table label={`Results of ${name}`} columns={columns} rows={candidates.slice(0, shown)} />
      {shown < candidates.length && (
        <button class="more" onClick={() => setShown(shown * 2)}>
          Show more of the {count(candidates.length)}
        </button>
      )}
    </>
  );
}

/** A few channels get a column each; many share one. */
function channelColumns(candidates: Candidate[], onSelect: Actions["onSelect"]): Column<Candidate>[] {
  const names = [...new Set(candidates.flatMap(({ channels }) => Object.keys(channels)))];
  if (names.length > channelsShown)
    return [{ title: "channels", cell: ({ channels }) => <Channels scores={channels} onSelect={onSelect} /> }];
  return names.map((name) => ({
    title: (
      <span class="tag" title="The score that this channel gave">
        {name}
      </span>
    ),
    numeric: true,
    cell: ({ channels }) => Object.hasOwn(channels, name) && score(channels[name] ?? 0),
  }));
}

function Channels({ scores, onSelect }: { scores: Candidate["channels"]; onSelect: Actions["onSelect"] }) {
  const [open, setOpen] = useState(false);
  const all = Object.entries(scores);
  const shown = open ? all : all.slice(0, channelsShown);
  return (
    <span class={open ? "channels open" : "channels"}>
      {shown.map(([channel, value]) => (
        <button key={channel} class="tag" tabIndex={-1} onClick={() => onSelect(channel)}>
          {channel} <span class="muted">{score(value)}</span>
        </button>
      ))}
      {shown.length < all.length && (
        <button class="tag" onClick={() => setOpen(true)}>
          +{all.length - shown.length}
        </button>
      )}
    </span>
  );
}

import { score } from "../format";
import type { Column } from "../Table";

export function NodeLink({ id, onSelect }: { id: string; onSelect: (id: string) => void }) {
  return (
    <button class="link" onClick={() => onSelect(id)}>
      {id}
    </button>
  );
}

/** The columns that begin every list of candidates. A click on an id asks why. */
export function candidateColumns(onAsk: (id: string) => void): Column<{ id: string; score: number }>[] {
  return [
    { title: "#", numeric: true, cell: (_, index) => <span class="muted">{index + 1}</span> },
    {
      title: "id",
      cell: ({ id }) => (
        <button class="link" title="Why is it here?" onClick={() => onAsk(id)}>
          {id}
        </button>
      ),
    },
    { title: "score", numeric: true, cell: (c) => <span title={String(c.score)}>{score(c.score)}</span> },
  ];
}

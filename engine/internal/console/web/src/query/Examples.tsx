import { useRoute } from "../api";

/** Offers a few real keys of a table. Without the admin token there are none. */
export function Examples({
  table,
  version,
  onPick,
}: {
  table: string;
  version: string;
  onPick: (key: string) => void;
}) {
  const keys = useRoute<{ keys: string[] }>(`v1/tables/${encodeURIComponent(table)}/keys`, version).data?.keys ?? [];
  // The line is there from the start, so that the fields below do not move.
  return (
    <p class="examples muted">
      {keys.length > 0 && `From ${table}:`}
      {keys.map((key) => (
        <button key={key} type="button" class="link" onClick={() => onPick(key)}>
          {key}
        </button>
      ))}
    </p>
  );
}

import type { Edge } from "./fold";
import type { Layout } from "./layout";

/** The card that an arrow key leads to: left and right follow edges, up and down stay in the column if they can. */
export function neighbour(id: string, key: string, { cards }: Layout, edges: Edge[]): string | undefined {
  const here = cards.get(id);
  if (!here) return undefined;
  const offsets = [...cards].map(([other, { left, top }]) => ({
    other,
    across: left - here.left,
    down: top - here.top,
  }));
  const joined = (from: string, to: string) => edges.some((edge) => edge.from === from && edge.to === to);
  const choices = offsets.filter(
    ({ other, down }) =>
      (key === "ArrowLeft" && joined(other, id)) ||
      (key === "ArrowRight" && joined(id, other)) ||
      (key === "ArrowUp" && down < 0) ||
      (key === "ArrowDown" && down > 0),
  );
  return choices.sort((a, b) => Math.abs(a.across) - Math.abs(b.across) || Math.abs(a.down) - Math.abs(b.down))[0]
    ?.other;
}

import { count } from "../format";

/** A count that should be 0. */
export function Worry({ n }: { n: number }) {
  return <span class={n > 0 ? "tag cut" : undefined}>{count(n)}</span>;
}

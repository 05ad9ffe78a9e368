import { plural } from "../format";
import type { Verdict } from "../types";
import { NodeLink } from "./links";

const shortJourney = 16;

interface Props {
  ids: string[];
  id?: string;
  verdicts: Verdict[];
  /** The node's answer, a sentence for each output. */
  summary: string[];
  outputs: string[];
  onFollow: (id: string) => void;
  onSelect: (node: string) => void;
}

export function Why({ ids, id, verdicts, summary, outputs, onFollow, onSelect }: Props) {
  if (id === undefined)
    return (
      <p class="empty">Type an id into “Why?” and run, or click an id in any list, to follow it through the graph.</p>
    );
  const having = (outcome: Verdict["outcome"]) => verdicts.filter((v) => v.outcome === outcome);
  // In a long journey, the steps where nothing happened would hide the others.
  const [absent, kept] = [
    having("absent"),
    verdicts.length > shortJourney ? having("kept").filter((v) => !outputs.includes(v.node)) : [],
  ];
  const met = verdicts.filter((v) => !absent.includes(v) && !kept.includes(v));
  const steps = (list: Verdict[]) => (
    <ol class="steps">
      {list.map(({ node, outcome, detail }) => (
        <li key={node}>
          <span class={`tag ${outcome}`}>{outcome}</span>
          <NodeLink id={node} onSelect={onSelect} />
          <Detail text={detail} />
        </li>
      ))}
    </ol>
  );
  return (
    <div class="why">
      {ids.length > 1 && (
        <p class="row">
          {ids.map((other) => (
            <button key={other} aria-pressed={other === id} onClick={() => onFollow(other)}>
              {other}
            </button>
          ))}
        </p>
      )}
      <div id="conclusion">
        {summary.map((sentence) => (
          <p key={sentence}>
            <Detail text={sentence} />
          </p>
        ))}
      </div>
      {steps(met)}
      {kept.length > 0 && (
        <details>
          <summary>Passed on by {plural(kept.length, "node")}</summary>
          {steps(kept)}
        </details>
      )}
      {absent.length > 0 && (
        <details open={met.length === 0 || absent.length <= 4}>
          <summary>Not found by {plural(absent.length, "node")}</summary>
          {steps(absent)}
        </details>
      )}
    </div>
  );
}

/** A verdict's sentence, in which clauses come between backquotes. */
export function Detail({ text }: { text: string }) {
  return <span>{text.split(/`([^`]*)`/).map((piece, i) => (i % 2 ? <code key={i}>{piece}</code> : piece))}</span>;
}

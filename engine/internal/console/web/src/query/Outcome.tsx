// How a run went, as a whole.

import { cause, count, micros, plural } from "../format";
import { Notice } from "../Notice";
import type { Answer } from "../types";
import type { Run, Session } from "./useSession";

export function Problems({ session: { last, lacks, stored } }: { session: Session }) {
  const { error, degraded = [], warnings = [], coverage }: Answer = last?.answer ?? {};
  return (
    <div class="problems">
      {lacks.length > 0 && (
        <Notice title="Not run" mild>
          The link lacks {lacks.join(" and ")}, so it would not give the run that it was made from.
        </Notice>
      )}
      {stored.error && !error && <Notice title="The DAG cannot be read">{stored.error.message}</Notice>}
      {error && <Notice title={error.node ? `Failed at ${error.node}` : "Failed"}>{cause(error)}</Notice>}
      {coverage && coverage.answered < coverage.shards && (
        <Notice title="Partial" mild>
          {count(coverage.answered)} of {plural(coverage.shards, "shard")} answered
        </Notice>
      )}
      {degraded.map((fault) => (
        <Notice key={fault.node} title={`Went on without ${fault.node ?? "a node"}`} mild>
          {cause(fault)}
        </Notice>
      ))}
      {warnings.map((warning) => (
        <Notice key={warning} title="Warning" mild>
          {warning}
        </Notice>
      ))}
    </div>
  );
}

export function Summary({ run, stale }: { run?: Run; stale: boolean }) {
  const { results, trace, took_ms, release, variant, trace_id, error } = run?.answer ?? {};
  return (
    <p id="summary" role="status">
      {results ? (
        <>
          <strong>{plural(Object.values(results).flat().length, "result")}</strong> in {micros((took_ms ?? 0) * 1000)}
          <span class="muted">
            {" "}
            · {plural(trace?.nodes.length ?? 0, "node")} · release {release} · trace {trace_id}
          </span>{" "}
          {variant && <span class="tag">variant {variant}</span>}
        </>
      ) : (
        <span class="muted">{error?.code ?? "Not run yet"}</span>
      )}{" "}
      {stale && <span class="tag cut">changed since this run</span>}
    </p>
  );
}

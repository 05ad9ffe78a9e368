import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { Graph } from "../graph/Graph";
import type { Answer, NodeTrace } from "../types";
import { type Dag, definitionOf, sketch } from "./document";
import { Editor } from "./Editor";
import { Inspector } from "./Inspector";
import { Problems, Summary } from "./Outcome";
import { whyText } from "./request";
import { RequestForm } from "./RequestForm";
import { Results } from "./Results";
import { Tabs } from "./Tabs";
import { Timeline } from "./Timeline";
import { useSession } from "./useSession";
import { Why } from "./Why";

/** The nodes to draw, with the request's error on the one that caused it. */
function nodesToDraw(dag: Dag, { trace, error }: Answer): NodeTrace[] {
  const nodes = trace?.nodes ?? sketch(dag);
  const blamed =
    nodes.find(({ id }) => id === error?.node) ?? nodes.find(({ id }) => error?.node?.startsWith(`${id}/`));
  return nodes.map((node) => (node === blamed ? { ...node, status: "failed", error } : node));
}

export function QueryPage({ hidden, stored, version }: { hidden: boolean; stored?: string[]; version: string }) {
  const session = useSession(stored, version);
  const { last } = session;
  const [selected, select] = useState<string>();
  const [tab, setTab] = useState("Results");
  const [followed, follow] = useState<string>();

  const dag = last?.dag ?? session.dag;
  const nodes = useMemo(() => nodesToDraw(dag, last?.answer ?? {}), [dag, last]);
  const node = nodes.find(({ id }) => id === selected);
  const why = new Map(last?.asked.flatMap((id) => Object.entries(last.answer.why ?? {}).filter(([key]) => key === id)));
  const id = followed !== undefined && why.has(followed) ? followed : [...why.keys()][0];
  const verdicts = id === undefined ? undefined : why.get(id);

  useLayoutEffect(() => {
    const error = last?.answer.error;
    if (error?.node) select(nodes.find((n) => n.error === error)?.id);
  }, [last]);
  useLayoutEffect(() => {
    setTab((before) => (why.size > 0 ? "Why" : before === "Why" ? "Results" : before));
  }, [JSON.stringify([...why.keys()])]);

  const ask = (about: string) => {
    setTab("Why");
    void session.run({ why: whyText(about) });
  };
  useLayoutEffect(() => {
    document.onkeydown = (event) => {
      if (event.key === "Escape") select(undefined);
      if (!hidden && event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
        event.preventDefault();
        void session.run();
      }
    };
  });

  return (
    <main class="query" hidden={hidden}>
      <section class="author" aria-label="Request">
        <RequestForm session={session} stored={stored ?? []} />
        <Editor
          text={session.text}
          onEdit={session.edit}
          mark={node && definitionOf(session.dag, node.error?.node ?? node.id)}
          failed={node?.status === "failed"}
        />
      </section>
      <section class="canvas" aria-label="Graph">
        <Problems answer={last?.answer ?? {}} />
        <Graph nodes={nodes} verdicts={verdicts} selected={node?.id} onSelect={select}>
          <Summary run={last} stale={session.stale} />
        </Graph>
      </section>
      <Tabs names={["Results", "Why", "Timeline", "JSON"]} current={tab} onPick={setTab}>
        {!last && <p class="empty">Fill in the parameters and run the DAG. Then click a node to see its candidates.</p>}
        {last && tab === "Results" && <Results answer={last.answer} nodes={nodes} onAsk={ask} onSelect={select} />}
        {last && tab === "Why" && (
          <Why
            ids={[...why.keys()]}
            id={id}
            verdicts={verdicts ?? []}
            nodes={nodes}
            outputs={Object.keys(last.answer.results ?? {})}
            onFollow={follow}
            onSelect={select}
          />
        )}
        {last && tab === "Timeline" && <Timeline answer={last.answer} selected={selected} onSelect={select} />}
        {last && tab === "JSON" && (
          <div class="raw">
            <h3>POST /v1/query</h3>
            <pre>{last.request}</pre>
            <h3>Response</h3>
            <pre>{last.response}</pre>
          </div>
        )}
      </Tabs>
      {node && (
        <Inspector
          node={node}
          nodes={nodes}
          dag={dag}
          about={id}
          verdict={verdicts?.find((v) => v.node === selected)}
          onAsk={ask}
          onSelect={select}
        />
      )}
    </main>
  );
}

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import { Graph } from "../graph/Graph";
import { Panel } from "../Panel";
import type { Answer, Catalog, NodeTrace } from "../types";
import { type Dag, definitionAtFault, definitionOf, nodeAtFault, sketch } from "./document";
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
  const blamed = error && nodeAtFault(dag, nodes, error);
  return nodes.map((node) => (node === blamed ? { ...node, status: "failed", error } : node));
}

export function QueryPage({ hidden, catalog, version }: { hidden: boolean; catalog?: Catalog; version: string }) {
  const session = useSession(catalog, version);
  const { last } = session;
  const [selected, select] = useState<string>();
  const [tab, setTab] = useState("Results");
  const [followed, follow] = useState<string>();

  const error = last?.answer.error;
  // Which DAG an experiment runs is known only from its answer.
  const dag = last && !(last.answer.variant && !session.stale) ? last.dag : session.dag;
  const nodes = useMemo(() => nodesToDraw(dag, last?.answer ?? {}), [dag, last]);
  const node = nodes.find(({ id }) => id === selected);
  const why = new Map(last?.asked.flatMap((id) => Object.entries(last.answer.why ?? {}).filter(([key]) => key === id)));
  const id = followed !== undefined && why.has(followed) ? followed : [...why.keys()][0];
  const verdicts = id === undefined ? undefined : why.get(id);

  const fault = error && (!node || node.error === error) ? definitionAtFault(session.dag, error) : undefined;

  useLayoutEffect(() => {
    if (error) select(nodes.find((n) => n.error === error)?.id);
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
        <RequestForm session={session} names={catalog?.dags ?? []} version={version} />
        <Editor
          source={session.stored.source}
          text={session.text}
          onEdit={session.edit}
          mark={fault ?? (node && definitionOf(session.dag, node.id))}
          failed={fault !== undefined || node?.status === "failed"}
          error={error}
        />
      </section>
      <section class="canvas" aria-label="Graph">
        <Problems session={session} />
        <Panel name="The graph" of={nodes}>
          <Graph nodes={nodes} verdicts={verdicts} selected={node?.id} onSelect={select}>
            <Summary run={last} stale={session.stale} />
          </Graph>
        </Panel>
      </section>
      <Tabs names={["Results", "Why", "Timeline", "JSON"]} current={tab} onPick={setTab}>
        <Panel name="This tab" of={last}>
          {!last && (
            <p class="empty">Fill in the parameters and run the DAG. Then click a node to see its candidates.</p>
          )}
          {last && tab === "Results" && <Results answer={last.answer} nodes={nodes} onAsk={ask} onSelect={select} />}
          {last && tab === "Why" && (
            <Why
              ids={[...why.keys()]}
              id={id}
              verdicts={verdicts ?? []}
              summary={(id !== undefined && last.answer.why_summary?.[id]) || []}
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
        </Panel>
      </Tabs>
      {node && (
        <Panel name="The node" of={node}>
          <Inspector
            node={node}
            nodes={nodes}
            dag={dag}
            about={id}
            verdict={verdicts?.find((v) => v.node === selected)}
            onAsk={ask}
            onSelect={select}
          />
        </Panel>
      )}
    </main>
  );
}

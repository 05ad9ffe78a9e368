import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { call, type Reply, useLatest, useRoute } from "../api";
import { asObject, parseVerbatim } from "../json";
import type { Answer, Catalog } from "../types";
import { type Dag, paramsOf } from "./document";
import { type Draft, emptyDraft, fromRequest, savedEdits, saveEdits, toLink } from "./draft";
import { askedIDs, requestBody } from "./request";
import { firstVisit, useHistory } from "./useHistory";

const blank = `{\n  "nodes": [\n    {"id": "page", "op": "items", "ids": ["a", "b"]}\n  ]\n}\n`;

const notJSON: Reply<Answer> = {
  text: "",
  error: { code: "bad_request", message: "the DAG is not valid JSON; the editor marks the place" },
};

export interface Run {
  dag: Dag;
  asked: string[];
  request: string;
  response: string;
  answer: Answer;
  /** What its link cannot hold. */
  unlinked: string[];
}

export type Session = ReturnType<typeof useSession>;

/** Reads the stored DAG that a draft runs. For an experiment, that is the DAG of the variant forced or last served. */
function useStored(draft: Draft, served: string | undefined, catalog: Catalog | undefined, version: string) {
  const variants = Object.entries(catalog?.experiments ?? {}).find(([name]) => name === draft.name)?.[1] ?? [];
  const variant = variants.find(({ name }) => name === (draft.variant || served)) ?? variants[0];
  const source = variant?.dag ?? draft.name;
  const path = source && catalog?.release ? `v1/dags/${encodeURIComponent(source)}` : undefined;
  const { text, error } = useRoute(path, version);
  // The form stays while the text is read again for another release or variant.
  const held = useLatest(
    text === undefined ? undefined : { of: draft.name, source, text: text.replaceAll("\r\n", "\n") },
  );
  return { variants, error, ...(held?.of === draft.name ? held : { source, text: "" }) };
}

/** Holds the request being written and its latest run. */
export function useSession(catalog: Catalog | undefined, version: string) {
  const [visit, setVisit] = useState(firstVisit);
  const [draft, setDraft] = useState(visit.draft);
  const [last, setLast] = useState<Run>();
  const [running, setRunning] = useState(false);
  const latest = useRef(0);

  const stored = useStored(draft, last?.answer.variant, catalog, version);
  const text = draft.edited ?? stored.text;
  const unread = text === "" && draft.edited === undefined;
  const parsed = useMemo(() => (unread ? {} : parseVerbatim(text)), [text, unread]);
  // A request cannot be made before its parameters' types are known.
  const waiting = unread && !stored.error;
  // While the text is broken, the form and the graph stay as they were.
  const dag = useLatest(useMemo(() => (parsed === undefined ? undefined : asObject(parsed)), [parsed])) ?? {};
  const params = paramsOf(dag);

  const change = (changes: Partial<Draft>) => setDraft((before) => ({ ...before, ...changes }));
  const forgetRun = () => {
    latest.current++;
    setLast(undefined);
    setRunning(false);
  };
  const edit = (now: string) => {
    const request = fromRequest(now);
    if (request?.name !== undefined && request.name !== draft.name) forgetRun();
    change(request ?? { edited: draft.name && now === stored.text ? undefined : now });
  };
  const pick = (name: string) => {
    forgetRun();
    const { pasted, others, variant } = emptyDraft;
    change({ name, edited: savedEdits(name) ?? (name ? undefined : blank), pasted, others, variant });
  };
  const record = useHistory((next) => {
    forgetRun();
    setVisit(next);
    if (next.whole || next.lacks.length > 0) setDraft(next.draft);
  });

  const run = async (changes: Partial<Draft> = {}) => {
    const [mine, wanted] = [++latest.current, { ...draft, ...changes }];
    const request = requestBody(wanted, params);
    change(changes);
    if (waiting) {
      setVisit({ draft: wanted, whole: true, lacks: [] });
      return;
    }
    record(wanted);
    setVisit({ draft: wanted, whole: false, lacks: [] });
    setRunning(true);
    const seconds = 30 + Math.min(3600, Math.max(0, Number(wanted.timeout) / 1000 || 0));
    const reply =
      parsed === undefined ? notJSON : await call<Answer>("v1/query", { body: request, seconds: Math.ceil(seconds) });
    if (mine !== latest.current) return;
    setLast({
      dag,
      asked: askedIDs(wanted),
      request,
      response: reply.text,
      answer: { ...reply.data, error: reply.error },
      unlinked: toLink(wanted).getAll("lacks"),
    });
    setRunning(false);
  };

  useEffect(() => saveEdits(draft), [draft.name, draft.edited]);
  const names = catalog?.dags;
  // Before the list is drawn, or this would undo a choice that was made from it at once.
  useLayoutEffect(() => {
    const untouched = !draft.name && (draft.edited ?? blank) === blank;
    if (!names || !untouched || (visit.whole && !unread)) return;
    if (visit.lacks.length > 0) change({ edited: blank });
    else pick(names.includes("feed") ? "feed" : (names[0] ?? ""));
  }, [names?.join()]);
  useEffect(() => {
    if (visit.whole && !waiting && catalog) void run();
  }, [visit, waiting, catalog !== undefined]);

  const stale = last !== undefined && last.request !== requestBody(draft, params);
  return { draft, text, dag, params, stored, lacks: visit.lacks, last, running, stale, change, edit, pick, run };
}

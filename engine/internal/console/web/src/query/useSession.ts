import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { call } from "../api";
import { asObject, parseVerbatim } from "../json";
import type { Answer } from "../types";
import { type Dag, paramsOf } from "./document";
import { type Draft, fromRequest, loadDraft, saveEdits, showLink } from "./draft";
import { askedIDs, requestBody } from "./request";

const blank = `{\n  "nodes": [\n    {"id": "page", "op": "items", "ids": ["a", "b"]}\n  ]\n}\n`;

export interface Run {
  dag: Dag;
  asked: string[];
  request: string;
  response: string;
  answer: Answer;
}

export type Session = ReturnType<typeof useSession>;

/** Holds the request being written and its latest run. */
export function useSession(stored: string[] | undefined, version: string) {
  const [draft, setDraft] = useState(loadDraft);
  const [original, setOriginal] = useState({ name: "", text: "" });
  const [last, setLast] = useState<Run>();
  const [running, setRunning] = useState(false);
  const latest = useRef(0);
  const linked = useRef(draft.name !== "");

  const storedText = original.name === draft.name ? original.text : "";
  const text = draft.edited ?? storedText;
  const parsed = useMemo(() => parseVerbatim(text), [text]);
  // While the text is broken, the form and the graph stay as they were.
  const wellFormed = useRef<Dag>({});
  if (parsed !== undefined) wellFormed.current = asObject(parsed);
  const dag = wellFormed.current;
  const params = paramsOf(dag);

  const change = (changes: Partial<Draft>) => setDraft((before) => ({ ...before, ...changes }));
  const edit = (now: string) =>
    change(fromRequest(now) ?? { edited: draft.name && now === storedText ? undefined : now });
  const pick = (name: string) => {
    latest.current++;
    setLast(undefined);
    setRunning(false);
    change({ name, edited: sessionStorage.getItem(`dag ${name}`) ?? (name ? undefined : blank) });
  };

  const run = async (changes: Partial<Draft> = {}) => {
    const [mine, wanted] = [++latest.current, { ...draft, ...changes }];
    const request = requestBody(wanted, params);
    change(changes);
    showLink(wanted);
    setRunning(true);
    const reply =
      parsed === undefined
        ? {
            text: "",
            data: {},
            error: { code: "bad_request", message: "the DAG is not valid JSON; the editor marks the place" },
          }
        : await call<Answer>("v1/query", request);
    if (mine !== latest.current) return;
    setLast({
      dag,
      asked: askedIDs(wanted),
      request,
      response: reply.text,
      answer: { ...reply.data, error: reply.error },
    });
    setRunning(false);
  };

  useEffect(() => saveEdits(draft), [draft.name, draft.edited]);
  useEffect(() => {
    if (!stored || (draft.name ? stored.includes(draft.name) : draft.edited !== undefined)) return;
    linked.current = false;
    pick(stored.includes("feed") ? "feed" : (stored[0] ?? ""));
  }, [stored]);
  useEffect(() => {
    let wanted = true;
    if (draft.name) {
      void call(`v1/dags/${encodeURIComponent(draft.name)}`).then((reply) => {
        if (wanted && !reply.error) setOriginal({ name: draft.name, text: reply.text });
      });
    }
    return () => {
      wanted = false;
    };
  }, [draft.name, version]);
  useEffect(() => {
    if (!linked.current || !storedText) return;
    linked.current = false;
    void run();
  }, [storedText]);

  const stale = last !== undefined && last.request !== requestBody(draft, params);
  return { draft, text, dag, params, last, running, stale, change, edit, pick, run };
}

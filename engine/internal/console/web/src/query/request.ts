// Turns the form into the body of POST /v1/query.

import { plain } from "../format";
import { asObject, parseVerbatim, stringify } from "../json";
import type { Param } from "./document";
import type { Draft } from "./draft";

const candidatesPerNode = 100;

/** Reads a JSON list, or else items with commas between them. */
function readList(text: string): unknown[] {
  const parsed = parseVerbatim(text);
  if (Array.isArray(parsed)) return parsed;
  return text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean);
}

function readParam(text: string, type: string): unknown {
  if (type === "string" || type === "text") return text;
  if (["strings", "ints", "floats"].includes(type)) return readList(text);
  const parsed = parseVerbatim(text);
  return parsed === undefined ? text : parsed;
}

/** The text of a parameter's field. A pasted value is shown as JSON unless typing its plain text would give the same. */
export function paramText({ values, pasted }: Draft, { name, type, fallback }: Param): string {
  const json = pasted.get(name);
  if (json === undefined) return values.get(name) ?? fallback ?? "";
  const text = plain(parseVerbatim(json));
  return text && stringify(readParam(text, type)) === json ? text : json;
}

export function askedIDs({ why }: Draft): string[] {
  return readList(why).map(plain);
}

/** A stored DAG that is unchanged goes by its name, which is all that some tokens may send. */
export function requestBody(draft: Draft, params: Param[]): string {
  const given = params.flatMap(({ name, type, fallback }) => {
    const text = draft.values.get(name);
    return text && text !== fallback ? [[name, readParam(text, type)] as const] : [];
  });
  const pasted = [...draft.pasted].map(([name, json]) => [name, parseVerbatim(json)] as const);
  const why = askedIDs(draft);
  const rest = stringify({
    variant: (draft.edited === undefined && draft.variant) || undefined,
    params: Object.fromEntries([...given, ...pasted]),
    why: why.length ? why : undefined,
    timeout_ms: draft.timeout ? readParam(draft.timeout, "float") : undefined,
    now: draft.now || undefined,
    partial: draft.partial || undefined,
    debug: { candidates: candidatesPerNode },
    ...asObject(parseVerbatim(draft.others)),
  });
  // The text goes as it is written, so that the node judges it, duplicate keys and all.
  return `{"dag":${draft.edited ?? stringify(draft.name)},${rest.slice(1)}`;
}

/** What to type in the why field to ask about one id. */
export function whyText(id: string): string {
  const [read, ...more] = readList(id);
  return read === id && more.length === 0 ? id : stringify([id]);
}

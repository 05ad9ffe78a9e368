// The request being written. It outlives a reload, and the address bar holds a link to it.

import { plain } from "../format";
import { asList, asObject, isObject, parseVerbatim, stringify } from "../json";

export interface Draft {
  /** The stored DAG that it started from; empty for none. */
  name: string;
  /** The DAG's text, if it is not the stored one. */
  edited?: string;
  values: Map<string, string>;
  why: string;
  timeout: string;
  now: string;
  partial: boolean;
}

const paramPrefix = "p.";

export function loadDraft(): Draft {
  const link = new URLSearchParams(location.search);
  const name = link.get("dag") ?? "";
  const values = [...link].filter(([key]) => key.startsWith(paramPrefix));
  return {
    name,
    edited: sessionStorage.getItem(`dag ${name}`) ?? undefined,
    values: new Map(values.map(([key, text]) => [key.slice(paramPrefix.length), text])),
    why: link.get("why") ?? "",
    timeout: link.get("timeout_ms") ?? "",
    now: link.get("now") ?? "",
    partial: link.has("partial"),
  };
}

export function saveEdits({ name, edited }: Draft): void {
  if (edited === undefined) sessionStorage.removeItem(`dag ${name}`);
  else sessionStorage.setItem(`dag ${name}`, edited);
}

export function showLink(draft: Draft): void {
  const pairs = [
    ["dag", draft.name],
    ...[...draft.values].map(([name, text]) => [paramPrefix + name, text]),
    ["why", draft.why],
    ["timeout_ms", draft.timeout],
    ["now", draft.now],
    ["partial", draft.partial ? "true" : ""],
  ];
  // Servers refuse long addresses, and a reload must still work.
  const link = new URLSearchParams(pairs.filter(([, text]) => text && text.length <= 2000));
  history.replaceState(null, "", `?${link.toString()}${location.hash}`);
}

/** Takes apart a whole request that was pasted in place of a DAG. */
export function fromRequest(text: string): Partial<Draft> | undefined {
  const { dag, params, why, timeout_ms, now, partial } = asObject(parseVerbatim(text));
  if (!isObject(dag)) return undefined;
  return {
    edited: stringify(dag, 2),
    values: new Map(Object.entries(asObject(params)).map(([name, value]) => [name, plain(value)])),
    why: why ? stringify(asList(why)) : "",
    timeout: plain(timeout_ms),
    now: plain(now),
    partial: partial === true,
  };
}

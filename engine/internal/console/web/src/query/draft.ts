// The request being written, and its forms as a link and as pasted JSON.

import { plain } from "../format";
import { asList, asObject, isObject, parseVerbatim, stringify } from "../json";

export interface Draft {
  /** The stored DAG or experiment that it started from; empty for none. */
  name: string;
  /** The DAG's text, if it is not the stored one. */
  edited?: string;
  variant: string;
  /** The parameters that were typed, as text. */
  values: Map<string, string>;
  /** The parameters that were pasted and not touched since, as JSON. They are sent as they are. */
  pasted: Map<string, string>;
  /** A JSON object with the keys of a pasted request that the form has no field for, or empty. */
  others: string;
  why: string;
  timeout: string;
  now: string;
  partial: boolean;
}

export const emptyDraft: Draft = {
  name: "",
  variant: "",
  values: new Map(),
  pasted: new Map(),
  others: "",
  why: "",
  timeout: "",
  now: "",
  partial: false,
};

const [typedPrefix, pastedPrefix] = ["p.", "json."];

/** Servers refuse long addresses, and a reload must still work. */
const [longestValue, longestLink] = [2000, 6000];

export function savedEdits(name: string): string | undefined {
  return sessionStorage.getItem(`dag ${name}`) ?? undefined;
}

export function saveEdits({ name, edited }: Draft): void {
  if (edited === undefined) sessionStorage.removeItem(`dag ${name}`);
  else sessionStorage.setItem(`dag ${name}`, edited);
}

export function fromLink(link: URLSearchParams): Draft {
  const under = (prefix: string) =>
    new Map([...link].flatMap(([key, text]) => (key.startsWith(prefix) ? [[key.slice(prefix.length), text]] : [])));
  return {
    name: link.get("dag") ?? "",
    variant: link.get("variant") ?? "",
    values: under(typedPrefix),
    pasted: under(pastedPrefix),
    others: link.get("others") ?? "",
    why: link.get("why") ?? "",
    timeout: link.get("timeout_ms") ?? "",
    now: link.get("now") ?? "",
    partial: link.has("partial"),
  };
}

/** Makes a draft's link. What that cannot hold, it names under "lacks". */
export function toLink(draft: Draft): URLSearchParams {
  const pairs: [key: string, text: string, label?: string][] = [
    ["dag", draft.name],
    ["variant", draft.variant],
    ...[...draft.values].map(([name, text]): [string, string, string] => [typedPrefix + name, text, name]),
    ...[...draft.pasted].map(([name, text]): [string, string, string] => [pastedPrefix + name, text, name]),
    ["others", draft.others, "the other keys"],
    ["why", draft.why],
    ["timeout_ms", draft.timeout],
    ["now", draft.now],
    ["partial", draft.partial ? "true" : ""],
  ];
  const link = new URLSearchParams();
  if (draft.edited !== undefined) link.append("lacks", draft.name ? "the DAG's edits" : "the DAG");
  for (const [key, text, label = key] of pairs.filter(([, text]) => text)) {
    const fits = text.length <= longestValue && link.toString().length + encodeURIComponent(text).length <= longestLink;
    if (fits) link.append(key, text);
    else link.append("lacks", `the value of ${label}`);
  }
  return link;
}

/** The keys of a request that the console sets itself, or that mean nothing when sent. */
const ignoredKeys = ["debug", "served_variant"];

/** Takes apart a whole request that was pasted in place of a DAG. */
export function fromRequest(text: string): Partial<Draft> | undefined {
  const { dag, variant, params, why, timeout_ms, now, partial, ...rest } = asObject(parseVerbatim(text));
  if (!isObject(dag) && (typeof dag !== "string" || dag === "")) return undefined;
  // What the form cannot show goes along, for the node to judge.
  const others = stringify({
    ...Object.fromEntries(Object.entries(rest).filter(([key]) => !ignoredKeys.includes(key))),
    params: isObject(params) ? undefined : (params ?? undefined),
    partial: typeof partial === "boolean" ? undefined : (partial ?? undefined),
    variant: isObject(dag) ? (variant ?? undefined) : undefined,
  });
  return {
    ...(isObject(dag)
      ? { edited: stringify(dag, 2), variant: "" }
      : { name: dag, edited: undefined, variant: plain(variant ?? "") }),
    values: new Map(),
    pasted: new Map(Object.entries(asObject(params)).map(([name, value]) => [name, stringify(value)])),
    others: others === "{}" ? "" : others,
    why: why ? stringify(asList(why)) : "",
    timeout: plain(timeout_ms ?? ""),
    now: plain(now ?? ""),
    partial: partial === true,
  };
}

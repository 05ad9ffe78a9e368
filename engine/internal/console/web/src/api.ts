// Calls to the node that served the page.

import { useEffect, useState } from "preact/hooks";
import { asObject, parseResponse } from "./json";
import type { Answer, Fault } from "./types";

export interface Reply<T> {
  data?: T;
  error?: Fault;
  text: string;
}

export function savedToken(): string {
  return sessionStorage.getItem("token") ?? "";
}

/** Keeps the token until the tab closes. */
export function saveToken(token: string): void {
  sessionStorage.setItem("token", token);
}

/** Makes a GET, or a POST if there is a body. It never throws. */
export async function call<T>(path: string, body?: string): Promise<Reply<T>> {
  let text = "";
  try {
    const headers = new Headers({ "Content-Type": "application/json" });
    if (savedToken()) headers.set("Authorization", `Bearer ${savedToken()}`);
    const response = await fetch(path, { method: body ? "POST" : "GET", body, headers, cache: "no-store" });
    text = await response.text();
    const data = parseResponse(text);
    return { text, data: data as T, error: response.ok ? undefined : (asObject(data) as Answer).error };
  } catch (cause) {
    return { text, error: { code: "unavailable", message: `no usable answer from the node: ${String(cause)}` } };
  }
}

/** Reads a route, again whenever `version` changes, and every `everyMS` while the tab is in view. */
export function useRoute<T>(path: string, version: string, everyMS?: number): Omit<Reply<T>, "text"> {
  const [reply, setReply] = useState<Omit<Reply<T>, "text">>({});
  useEffect(() => {
    let wanted = true;
    const read = async () => {
      const { data, error } = await call<T>(path);
      if (wanted) setReply(error ? { error } : { data });
    };
    void read();
    const poll = () => {
      if (!document.hidden) void read();
    };
    const timer = everyMS && setInterval(poll, everyMS);
    return () => {
      wanted = false;
      clearInterval(timer);
    };
  }, [path, version, everyMS]);
  return reply;
}

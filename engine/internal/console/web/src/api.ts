// Calls to the node that served the page.

import { useEffect, useState } from "preact/hooks";
import { asObject, isObject, parseResponse } from "./json";
import type { Fault } from "./types";

export interface Reply<T> {
  data?: T;
  error?: Fault;
  text: string;
}

const pollEveryMS = 3000;

export function savedToken(): string {
  return sessionStorage.getItem("token") ?? "";
}

/** Keeps the token until the tab closes. */
export function saveToken(token: string): void {
  sessionStorage.setItem("token", token);
}

/** Tells the node's answers from whatever a gateway sends in their place. */
function readReply<T>(response: Response, text: string): Reply<T> {
  const data = parseResponse(text);
  const { code, message } = asObject(asObject(data).error);
  if (response.ok && isObject(data)) return { text, data: data as T };
  if (typeof code === "string" && typeof message === "string")
    return { text, data: data as T, error: asObject(data).error as Fault };
  const said = `something other than the node answered, with HTTP ${String(response.status)}: ${text.slice(0, 300)}`;
  return { text, error: { code: "unavailable", message: said } };
}

interface Options {
  body?: string;
  token?: string;
  /** How long to wait. A frozen node accepts a connection, and never answers. */
  seconds?: number;
}

/** Makes a GET, or a POST if there is a body. It never throws. */
export async function call<T>(path: string, { body, token = savedToken(), seconds = 30 }: Options = {}) {
  const signal = AbortSignal.timeout(seconds * 1000);
  let reply: Reply<T>;
  try {
    const headers = new Headers({ "Content-Type": "application/json" });
    if (token) headers.set("Authorization", `Bearer ${token}`);
    const response = await fetch(path, { method: body ? "POST" : "GET", body, headers, signal, cache: "no-store" });
    reply = readReply(response, await response.text());
  } catch (cause) {
    const message = `no answer from the node${signal.aborted ? ` in ${String(seconds)} s` : `: ${String(cause)}`}`;
    reply = { text: "", error: { code: "unavailable", message } };
  }
  return reply;
}

/**
 * Reads a route until it answers, and again whenever `version` changes. A `live` one is read for as long as the tab is
 * in view. What is returned is never of an earlier path or version.
 */
export function useRoute<T>(path: string | undefined, version: string, live = false): Partial<Reply<T>> {
  const key = `${String(path)} ${version}`;
  const [held, hold] = useState<{ key: string; reply: Partial<Reply<T>> }>();
  useEffect(() => {
    if (path === undefined) return;
    let wanted = true;
    let timer: number | undefined;
    const read = async () => {
      const reply = await call<T>(path, live ? { seconds: 8 } : {});
      if (!wanted) return;
      hold({ key, reply: reply.error ? { error: reply.error } : reply });
      const passing = reply.error && !["unauthorized", "not_found"].includes(reply.error.code);
      if (live || passing) timer = setTimeout(poll, pollEveryMS);
    };
    const poll = () => {
      if (document.hidden) timer = setTimeout(poll, 500);
      else void read();
    };
    void read();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key]);
  return held?.key === key ? held.reply : {};
}

/** The value or, while there is none, the last that there was. */
export function useLatest<T>(value: T | undefined): T | undefined {
  const [held] = useState<{ value?: T }>({});
  held.value = value ?? held.value;
  return held.value;
}

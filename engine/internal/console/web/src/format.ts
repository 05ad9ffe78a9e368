import { stringify } from "./json";
import type { Fault } from "./types";

const rounded = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export function count(n: number): string {
  return n.toLocaleString("en");
}

export function plural(n: number, noun: string): string {
  return `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
}

export function score(n: number | bigint): string {
  if (typeof n === "bigint" || Number.isInteger(n)) return String(n);
  return Math.abs(n) < 1000 ? n.toPrecision(4) : n.toFixed(1);
}

export function micros(us: number): string {
  return us < 999.5 ? `${rounded.format(Math.round(us * 10) / 10)} µs` : `${rounded.format(us / 1000)} ms`;
}

export function bytes(n: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${rounded.format(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power] ?? ""}`;
}

export function age(seconds: number): string {
  if (seconds < 120) return `${count(seconds)} s`;
  if (seconds < 7200) return `${count(Math.floor(seconds / 60))} min`;
  return seconds < 172800 ? `${count(Math.floor(seconds / 3600))} h` : plural(Math.floor(seconds / 86400), "day");
}

/** Shows nanoseconds in the largest unit that divides them. */
export function duration(ns: number | bigint): string {
  const seconds = Number(ns) / 1e9;
  const [unit, size] = Object.entries({ d: 86400, h: 3600, m: 60 }).find(([, n]) => seconds % n === 0) ?? ["s", 1];
  return `${String(seconds / size)}${unit}`;
}

/** Shows a string as it is, and anything else as JSON. */
export function plain(value: unknown): string {
  if (value === undefined) return "";
  return typeof value === "string" ? value : stringify(value);
}

/** A fault's message, for a place that names its node already. */
export function cause({ node, message }: Fault): string {
  return node ? message.replace(`node ${node}: `, "") : message;
}

/** Joins the class names that are set. */
export function classes(...names: (string | false | undefined)[]): string {
  return names.filter(Boolean).join(" ");
}

/** Turns lengths in pixels into a style. */
export function pixels(lengths: object = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(lengths).map(([name, length]) => [name, `${String(length)}px`]));
}

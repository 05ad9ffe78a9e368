// JSON that keeps its numbers exact.

declare global {
  interface JSON {
    parse(text: string, reviver: (key: string, value: unknown, context: { source: string }) => unknown): unknown;
    rawJSON(text: string): object;
    isRawJSON(value: unknown): boolean;
  }
}

/** Reads a response. An integer past 2^53 becomes a bigint. Gives undefined if it is not JSON. */
export function parseResponse(text: string): unknown {
  return parseNumbersAs(text, (value, source) =>
    !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value,
  );
}

/** Reads what a user wrote, keeping each number as written. Gives undefined if it is not JSON. */
export function parseVerbatim(text: string): unknown {
  return parseNumbersAs(text, (_value, source) => JSON.rawJSON(source));
}

function parseNumbersAs(text: string, read: (value: number, source: string) => unknown): unknown {
  try {
    return JSON.parse(text, (_key: string, value: unknown, { source }: { source: string }) =>
      typeof value === "number" ? read(value, source) : value,
    );
  } catch {
    return undefined;
  }
}

export function stringify(value: unknown, indent?: number): string {
  return JSON.stringify(value, (_key, v: unknown) => (typeof v === "bigint" ? JSON.rawJSON(String(v)) : v), indent);
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON(value);
}

export function asObject(value: unknown): Record<string, unknown> {
  return isObject(value) ? value : {};
}

export function asList(value: unknown): unknown[] {
  return value === undefined ? [] : [value].flat();
}

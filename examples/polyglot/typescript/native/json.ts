// JSON.parse reads every number as a double, so users' JSON is kept as text and never parsed on its way through.

/** The text of a JSON value. */
export type Json = string;

const tokens = /"(?:[^"\\]|\\.)*"|[{}[\],:]/gs;

/** Returns the text of each member of an object, which must be valid JSON. */
export function members(object: Json): Map<string, Json> {
  const found = new Map<string, Json>();
  let depth = 0;
  let name: string | undefined;
  let start = 0;
  for (const { 0: token, index } of object.matchAll(tokens)) {
    if (token === "{" || token === "[") {
      depth++;
    } else if (depth > 1) {
      if (token === "}" || token === "]") depth--;
    } else if (token === ":") {
      start = index + 1;
    } else if (token === "," || token === "}") {
      if (name !== undefined) found.set(name, object.slice(start, index).trim());
      name = undefined;
    } else {
      name ??= JSON.parse(token) as string;
    }
  }
  return found;
}

/** Writes an object that has the plain members, of which there must be one, and the verbatim ones as they are. */
export function object(plain: object, verbatim: Record<string, Json | undefined>): Json {
  const more = Object.entries(verbatim).map(([name, text]) => (text === undefined ? "" : `,"${name}":${text}`));
  return `${JSON.stringify(plain).slice(0, -1)}${more.join("")}}`;
}

/** Reads a pasted diff, only to show it. Weir reads it again for the review, and has the last word. */

export interface Line {
  kind: "added" | "removed" | "same" | "hunk";
  text: string;
  old?: number;
  new?: number;
}

export interface ChangedFile {
  path: string;
  lines: Line[];
}

export const SNIPPET_PATH = "snippet";
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;

export const isDiff = (text: string) => /^diff --git |^--- .*\r?\n\+\+\+ /m.test(text);

const linesOf = (text: string) => text.replace(/\r?\n$/, "").split(/\r?\n/);

export function readSnippet(text: string): ChangedFile[] {
  return [
    { path: SNIPPET_PATH, lines: linesOf(text).map((line, i) => ({ kind: "same", text: line, new: i + 1 })) },
  ];
}

/** Git quotes an unusual name, and writes its bytes beyond ASCII in octal. */
function unquote(name: string): string {
  if (!name.startsWith('"')) return name;
  const escapes: Record<string, string> = { t: "\t", n: "\n", r: "\r" };
  return name
    .slice(1, -1)
    .replace(/((?:\\[0-7]{3})+)|\\(.)/g, (_, octals: string | undefined, escaped: string) =>
      octals
        ? new TextDecoder().decode(
            Uint8Array.from(octals.split("\\").slice(1), (digits) => parseInt(digits, 8)),
          )
        : (escapes[escaped] ?? escaped),
    );
}

const nameIn = (header: string) => unquote(header.slice(4).replace(/\t.*/s, ""));

function pathOf(oldName: string, newName: string): string {
  const isPrefixed = [oldName, newName].every((name) => name === "/dev/null" || /^[abciwo]\//.test(name));
  const name = newName === "/dev/null" ? oldName : newName;
  return isPrefixed && oldName !== newName ? name.slice(2) : name;
}

/** A hunk's counts say where it ends, as a removed line can look like a file's header. */
export function readDiff(text: string): ChangedFile[] {
  const files: ChangedFile[] = [];
  let [oldName, oldAt, oldEnd, newAt, newEnd] = ["", 0, 0, 0, 0];
  for (const line of linesOf(text)) {
    const lines = files.at(-1)?.lines;
    const hunk = HUNK.exec(line);
    if (hunk) {
      [oldAt, newAt] = [Number(hunk[1]), Number(hunk[3])];
      [oldEnd, newEnd] = [oldAt + Number(hunk[2] ?? 1), newAt + Number(hunk[4] ?? 1)];
      lines?.push({ kind: "hunk", text: line });
    } else if (line.startsWith("diff ")) {
      oldEnd = newEnd = 0;
    } else if (oldAt < oldEnd || newAt < newEnd) {
      const text = line.slice(1);
      if (line.startsWith("+")) lines?.push({ kind: "added", text, new: newAt++ });
      else if (line.startsWith("-")) lines?.push({ kind: "removed", text, old: oldAt++ });
      else if (!line.startsWith("\\")) lines?.push({ kind: "same", text, old: oldAt++, new: newAt++ });
    } else if (line.startsWith("--- ")) {
      oldName = nameIn(line);
    } else if (line.startsWith("+++ ")) {
      files.push({ path: pathOf(oldName, nameIn(line)), lines: [] });
    }
  }
  return files;
}

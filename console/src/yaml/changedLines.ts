// A comparison by whole lines. CodeMirror's own is by letters, and so marks unchanged lines between changed ones.
import { Change, diff } from "@codemirror/merge";

const LIMITS = { scanLimit: 5000, timeout: 500 };
/** The codes from here on are surrogates, which are not compared one by one. */
const MAX_DISTINCT_LINES = 0xd800;

export function changedLines(before: string, after: string): readonly Change[] {
  const codes = new Map<string, number>();

  /** Returns a text with one letter for each line, and where each line starts. */
  function encode(text: string): { letters: string; startOf: (line: number) => number } {
    const starts: number[] = [];
    let letters = "";
    for (const { 0: line, index } of text.matchAll(/[^\n]*\n|[^\n]+/g)) {
      const code = codes.get(line) ?? codes.size;
      codes.set(line, code);
      starts.push(index);
      letters += String.fromCharCode(code);
    }
    return { letters, startOf: (line) => starts[line] ?? text.length };
  }

  const a = encode(before);
  const b = encode(after);
  if (codes.size > MAX_DISTINCT_LINES) {
    return diff(before, after, LIMITS);
  }
  return diff(a.letters, b.letters, LIMITS).map(
    ({ fromA, toA, fromB, toB }) => new Change(a.startOf(fromA), a.startOf(toA), b.startOf(fromB), b.startOf(toB)),
  );
}

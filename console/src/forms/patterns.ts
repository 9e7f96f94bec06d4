// The cost of a regular expression. A browser's engine backtracks and cannot be interrupted, so it has to be known first.

const MAX_PATTERN_LENGTH = 1000;
const TOKEN = /\\[pP]\{\w+\}|\\.|\[(?:\\.|[^\]\\])*\]|\(\?:|(?:[*+?]|\{\d+(?:,\d*)?\})\??|./gs;
const QUANTIFIER = /^(?:[*+?]|\{\d)/;
const BACK_REFERENCE = /^\\[1-9k]/;

/** The ways in which a group can match at one position of a text. */
interface Ways {
  ofEarlierBranches: number;
  ofBranch: number;
  ofLastTerm: number;
}

function newGroup(): Ways {
  return { ofEarlierBranches: 0, ofBranch: 1, ofLastTerm: 1 };
}

function total(group: Ways): number {
  return group.ofEarlierBranches + group.ofBranch * group.ofLastTerm;
}

function addTerm(group: Ways, ways: number): void {
  group.ofBranch *= group.ofLastTerm;
  group.ofLastTerm = ways;
}

function repeated(ways: number, quantifier: string, length: number): number {
  if (quantifier.startsWith("?")) {
    return ways + 1;
  }
  // A required repetition may match nothing, so the text's length does not limit those.
  const least = Number(/\d+/.exec(quantifier)?.[0] ?? 1);
  const most = least + length;
  return most * (ways === 1 ? 1 : ways ** most);
}

/** Returns an upper bound of the steps that a search for a pattern takes in a text of this length. */
export function stepsToMatch(pattern: string, length: number): number {
  if (pattern.length > MAX_PATTERN_LENGTH) {
    return Infinity;
  }
  const enclosing: Ways[] = [];
  let group = newGroup();
  for (const token of pattern.match(TOKEN) ?? []) {
    if (BACK_REFERENCE.test(token)) {
      return Infinity;
    } else if (token.startsWith("(")) {
      enclosing.push(group);
      group = newGroup();
    } else if (token === ")") {
      const ways = total(group);
      group = enclosing.pop() ?? newGroup();
      addTerm(group, ways);
    } else if (token === "|") {
      group = { ...newGroup(), ofEarlierBranches: total(group) };
    } else if (QUANTIFIER.test(token)) {
      group.ofLastTerm = repeated(group.ofLastTerm, token, length + 1);
    } else {
      addTerm(group, 1);
    }
  }
  const isAnchored = pattern.startsWith("^") && group.ofEarlierBranches === 0;
  return total(group) * (isAnchored ? 1 : length + 1) * pattern.length;
}

import { useEffect, useState } from "react";
import { type Draft, forgetDraft, isEdited, keepDraft } from "./draft";

interface KeptDraft {
  draft: Draft;
  setDraft: (edit: (draft: Draft) => Draft) => void;
  hasEdits: boolean;
  /** Whether the tab's storage has all edits. */
  isKept: boolean;
}

/** Holds a draft, and keeps a copy in the tab's storage for as long as it differs from `original`. */
export function useDraft(key: string, first: Draft, original: Draft): KeptDraft {
  const [draft, setDraft] = useState(first);
  const [isKept, setKept] = useState(true);
  const hasEdits = isEdited(draft, original);

  useEffect(() => {
    if (!hasEdits) {
      forgetDraft(key);
    }
    setKept(!hasEdits || keepDraft(key, draft));
  }, [key, draft, hasEdits]);

  useEffect(() => {
    if (isKept) {
      return;
    }
    const askFirst = (event: Event): void => event.preventDefault();
    addEventListener("beforeunload", askFirst);
    return () => removeEventListener("beforeunload", askFirst);
  }, [isKept]);

  return { draft, setDraft, hasEdits, isKept };
}

import type { ReactNode } from "react";
import type { Subject, SubjectKind } from "../api/resources";
export default function EditPage({ kind }: { kind: SubjectKind; subject?: Subject }): ReactNode {
  return kind;
}

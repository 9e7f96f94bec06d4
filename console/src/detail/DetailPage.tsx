import type { ReactNode } from "react";
import type { Subject } from "../api/resources";
export default function DetailPage({ subject }: { subject: Subject }): ReactNode {
  return subject.name;
}

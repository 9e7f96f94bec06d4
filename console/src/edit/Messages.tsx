import type { ReactNode } from "react";
import { Notice, type Tone } from "../ui";

/** A notice with a list of messages, if there are any. */
export function Messages({ tone, title, messages }: { tone: Tone; title: string; messages: string[] }): ReactNode {
  return (
    messages.length > 0 && (
      <Notice tone={tone} title={title}>
        <ul className="edit-messages">
          {[...new Set(messages)].map((message) => (
            <li key={message}>{message}</li>
          ))}
        </ul>
      </Notice>
    )
  );
}

// The one way in which the console sends a request.
import { token } from "./token";

const TIMEOUT_MS = 90_000;
/** This event is sent to the window when a token is missing or has expired. */
export const UNAUTHORIZED = "oam-unauthorized";

export interface Cause {
  field?: string;
  /** The position inside what `field` refers to, such as a component or a variable. */
  within?: { in: string; name?: string; path: (string | number)[] }[];
  reason?: string;
  message: string;
}

export class ApiError extends Error {
  constructor(
    /** The HTTP status, or 0 if no answer came. */
    readonly code: number,
    message: string,
    readonly causes: Cause[] = [],
    readonly warnings: string[] = [],
  ) {
    super(message);
  }
}

export interface Options {
  method?: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** A Blob is sent as it is, and anything else as JSON. */
  body?: unknown;
  contentType?: string;
  accept?: string;
  /** A request with a signal, such as a watch, has no timeout. */
  signal?: AbortSignal;
}

/** Returns the texts of a reply's `Warning` headers. */
export function warningsOf(response: Response): string[] {
  const quoted = (response.headers.get("Warning") ?? "").matchAll(/299 - "((?:[^"\\]|\\.)*)"/g);
  return [...quoted].map(([, text = ""]) => {
    // A header's bytes arrive as Latin-1.
    const bytes = Uint8Array.from(text.replace(/\\(.)/g, "$1"), (letter) => letter.charCodeAt(0));
    return new TextDecoder().decode(bytes);
  });
}

async function refusalOf(response: Response): Promise<ApiError> {
  const text = await response.text();
  const isStatus = response.headers.get("Content-Type")?.startsWith("application/json");
  const status: { message?: string; details?: { causes?: Cause[] } } = isStatus ? JSON.parse(text) : { message: text };
  const message = status.message || `The request has failed with the status ${response.status}.`;
  return new ApiError(response.status, message, status.details?.causes, warningsOf(response));
}

/** Sends a request to a path of the console, such as `session` or `cluster/api/v1/namespaces`. */
export async function send(path: string, options: Options = {}): Promise<Response> {
  const { method = "GET", body, signal = AbortSignal.timeout(TIMEOUT_MS) } = options;
  const headers = new Headers({ Accept: options.accept ?? "application/json" });
  const bearer = token();
  if (bearer) {
    headers.set("Authorization", `Bearer ${bearer}`);
  }
  if (body !== undefined) {
    headers.set("Content-Type", options.contentType ?? "application/json");
  }
  const encoded = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  const response = await fetch(path, { method, headers, body: encoded, signal }).catch(() => {
    throw new ApiError(0, "The console does not answer. Check that it is running, and try again.");
  });
  // A slow refusal of an earlier token must not ask again for the login that has replaced it.
  if (response.status === 401 && bearer === token()) {
    dispatchEvent(new Event(UNAUTHORIZED));
  }
  if (!response.ok) {
    throw await refusalOf(response);
  }
  return response;
}

export async function request<T>(path: string, options?: Options): Promise<T> {
  const response = await send(path, options);
  return response.json();
}

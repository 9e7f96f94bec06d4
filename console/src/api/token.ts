// The bearer token of each request. It is not a cookie, since every program on the same host name would get that.
const KEY = "oam-console-token";

export function token(): string | null {
  return sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);
}

/** The token in a local console's link is good only while that console runs, so all tabs may have it. */
export function takeTokenFromLink(): void {
  const given = /^#token=([\w-]+)$/.exec(location.hash)?.[1];
  if (given) {
    sessionStorage.removeItem(KEY);
    localStorage.setItem(KEY, given);
    history.replaceState(null, "", "#/applications");
  }
}

/** A user's own token for the cluster stays in its tab. */
export function setToken(value: string | null): void {
  localStorage.removeItem(KEY);
  if (value === null) {
    sessionStorage.removeItem(KEY);
  } else {
    sessionStorage.setItem(KEY, value);
  }
}

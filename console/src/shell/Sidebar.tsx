import { type ReactNode, useLayoutEffect, useState } from "react";
import { useSession } from "../api/queries";
import { setToken, token } from "../api/token";
import { links, useRoute } from "../routes";
import { Button } from "../ui";

const THEME = "oam-console-theme";

function ThemeSelect(): ReactNode {
  const [theme, setTheme] = useState(localStorage.getItem(THEME) ?? "system");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem(THEME, theme);
  }, [theme]);
  return (
    <select aria-label="Theme" value={theme} onChange={({ target }) => setTheme(target.value)}>
      <option value="system">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}

/** The drafts go too, since someone else may use this tab next. */
function logOut(): void {
  setToken(null);
  sessionStorage.clear();
  location.reload();
}

/** A service account's name is too long for one line, and breaks before its namespace. */
function UserName({ name }: { name: string }): ReactNode {
  const end = name.lastIndexOf(":", name.lastIndexOf(":") - 1) + 1;
  return (
    <>
      {name.slice(0, end)}
      <wbr />
      {name.slice(end)}
    </>
  );
}

export function Sidebar(): ReactNode {
  const { mode, user, hasCluster } = useSession();
  const [page] = useRoute().segments;
  const isInCatalog = page === "catalog" || page === "upload";
  return (
    <header className="sidebar">
      <div className="row brand">
        <img src="icon.svg" alt="" width={28} height={28} />
        OAM console
      </div>
      <nav aria-label="Main">
        <a href={links.applications()} aria-current={isInCatalog ? undefined : "page"}>
          Applications
        </a>
        <a href={links.catalog()} aria-current={isInCatalog ? "page" : undefined}>
          Catalog
        </a>
      </nav>
      <div className="account">
        {!hasCluster && <p className="muted">There is no cluster, so nothing runs.</p>}
        {user && (
          <p>
            <span className="muted">Acting as</span> <UserName name={user} />
          </p>
        )}
        <ThemeSelect />
        {mode === "shared" && token() && <Button onClick={logOut}>Log out</Button>}
      </div>
    </header>
  );
}

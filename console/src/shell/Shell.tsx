import { type ReactNode, useEffect, useRef, useState } from "react";
import { ApiError, UNAUTHORIZED } from "../api/http";
import { useSessionQuery } from "../api/queries";
import { useRoute } from "../routes";
import { Dialog, Loaded } from "../ui";
import { CurrentPage } from "./CurrentPage";
import { Login } from "./Login";
import { Sidebar } from "./Sidebar";
import "./shell.css";

/** A new login is asked for over the page, so that an edit there is not lost. */
function LoginWhenExpired(): ReactNode {
  const [isExpired, setExpired] = useState(false);
  useEffect(() => {
    const onExpiry = (): void => setExpired(true);
    addEventListener(UNAUTHORIZED, onExpiry);
    return () => removeEventListener(UNAUTHORIZED, onExpiry);
  }, []);
  const close = (): void => setExpired(false);
  return (
    isExpired && (
      <Dialog title="Your login has expired" onClose={close}>
        <p>What you have typed on this page is kept.</p>
        <Login onDone={close} />
      </Dialog>
    )
  );
}

function Workspace(): ReactNode {
  const main = useRef<HTMLElement>(null);
  const path = useRoute().segments.join("/");
  const shownPath = useRef(path);
  // The keyboard goes on from the top of a new page, as it does after a real navigation.
  useEffect(() => {
    if (shownPath.current !== path) {
      shownPath.current = path;
      main.current?.focus({ preventScroll: true });
      scrollTo(0, 0);
    }
  }, [path]);
  return (
    <div className="shell">
      <Sidebar />
      <main ref={main} tabIndex={-1}>
        <CurrentPage />
      </main>
      <LoginWhenExpired />
    </div>
  );
}

export function Shell(): ReactNode {
  const session = useSessionQuery();
  if (session.data) {
    return <Workspace />;
  }
  const needsLogin = session.error instanceof ApiError && session.error.code === 401;
  return needsLogin ? (
    <main className="card stack login">
      <h1>Log in to the OAM console</h1>
      <Login />
    </main>
  ) : (
    <div className="login">
      <Loaded query={session} what="the session">
        {() => null}
      </Loaded>
    </div>
  );
}

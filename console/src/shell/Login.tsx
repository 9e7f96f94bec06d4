import { useMutation } from "@tanstack/react-query";
import { type ReactNode, useId, useState } from "react";
import { request } from "../api/http";
import { queryClient, type Session } from "../api/queries";
import { setToken } from "../api/token";
import { Button, Failure } from "../ui";

async function logIn(typed: string): Promise<void> {
  setToken(typed.trim().replace(/^Bearer\s+|^\S+#token=/, ""));
  const session = await request<Session>("session").catch((error) => {
    setToken(null);
    throw error;
  });
  queryClient.setQueryData(["session"], session);
  queryClient.invalidateQueries();
}

export function Login({ onDone }: { onDone?: () => void }): ReactNode {
  const id = useId();
  const [typed, setTyped] = useState("");
  const login = useMutation({ mutationFn: logIn, onSuccess: onDone });
  return (
    <form
      className="stack"
      onSubmit={(event) => {
        event.preventDefault();
        login.mutate(typed);
      }}
    >
      <p className="muted">
        If you have started this console yourself, paste the link that it has printed. For a team's console, paste your
        token for the cluster, such as one from <code>kubectl create token</code>. It is kept only in this tab.
      </p>
      <label htmlFor={id}>Token</label>
      <input
        id={id}
        type="password"
        autoComplete="off"
        required
        pattern="[ -~]+"
        value={typed}
        onChange={({ target }) => setTyped(target.value)}
      />
      {login.error && <Failure title="You are not logged in" error={login.error} />}
      <Button type="submit" variant="primary" disabled={login.isPending}>
        Log in
      </Button>
    </form>
  );
}

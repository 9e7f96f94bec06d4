#!/usr/bin/env bash
# Usage: scripts/run.sh SERVER_BINARY
#
# Runs a standalone server in the foreground with examples/ loaded, and its console. Its data
# stays in .run/standalone between runs. PORT and CONSOLE_PORT override the ports.
set -euo pipefail

binary=$1
root=$(cd "$(dirname "$0")/.." && pwd)
state=$root/.run/standalone
log=$root/.run/standalone.log
console_log=$root/.run/console.log
export KUBECONFIG=$state/kubeconfig

# Any recent kubectl will do here; only the tests need a pinned one.
kubectl=kubectl
if ! type -P kubectl >/dev/null; then
  "$root/scripts/tools.sh" kubectl
  kubectl=$root/.tools/bin/kubectl
fi

mkdir -p "$state"
pid_file=$state.pid
if [[ -f $pid_file && $(ps -o args= -p "$(<"$pid_file")") == *"--data-dir=$state "* ]]; then
  echo "A server is already running on $state, as process $(<"$pid_file")." >&2
  exit 1
fi

# The server writes its kubeconfig once it is ready, so an old one would mislead.
rm -f "$KUBECONFIG"
"$binary" serve --standalone --data-dir="$state" --secure-port="${PORT:-8443}" 2>"$log" &
server=$!
echo "$server" >"$pid_file"

console=
stop() {
  kill ${console:+"$console"} "$server" 2>/dev/null || true
  wait || true
  rm -f "$pid_file" "$console_log"
}
trap stop EXIT

# Ctrl-C reaches the server too, and a second signal would cut its shutdown
# short. So give it a moment before stop sends one.
interrupted() {
  for _ in {1..20}; do
    kill -0 "$server" 2>/dev/null || break
    sleep 0.1
  done
  exit 0
}
trap interrupted INT TERM

report_exit() {
  echo "The server stopped. The end of $log:" >&2
  tail -n 20 "$log" >&2
  exit 1
}

until [[ -s $KUBECONFIG ]]; do
  kill -0 "$server" 2>/dev/null || report_exit
  sleep 0.1
done

"$kubectl" --cache-dir="$root/.run/kubectl-cache" apply --filename "$root/examples"

# The console's link gives the server's rights, so only its owner may read this file.
rm -f "$console_log"
(umask 077 && touch "$console_log")
"$binary" console --port="${CONSOLE_PORT:-0}" >>"$console_log" 2>&1 &
console=$!
while kill -0 "$console" 2>/dev/null && ! grep -q '^http' "$console_log"; do
  sleep 0.1
done
if link=$(grep '^http' "$console_log"); then
  console_text="The console is at $link"
else
  console=
  console_text="There is no console: $(sed 's/^error: //' "$console_log")."
fi

cat <<TEXT

oam-apiserver is running, and logs to $log. In another terminal, try:

  export KUBECONFIG=$(printf %q "$KUBECONFIG")
  $kubectl get oam
  $kubectl get components
  $kubectl get traits
  $kubectl explain components.spec.parameters
  $kubectl explain componentschematics --recursive

$console_text

Ctrl-C stops it.
TEXT

wait "$server" || report_exit

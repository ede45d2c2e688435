import { useEffect } from "preact/hooks";
import { KeyForm } from "./key-form";

export function SignIn({ wasRefused, onKey }: { wasRefused: boolean; onKey: (key: string) => void }) {
  useEffect(() => {
    document.title = "Sign in · Weir";
  }, []);
  return (
    <main class="doorway">
      <div class="card gate">
        <h1 class="brand">
          <img src="console/icon.svg" alt="" /> Sign in to Weir
        </h1>
        {wasRefused && (
          <p class="notice wary" role="alert">
            Weir no longer takes the key that you signed in with.
          </p>
        )}
        <KeyForm
          label="Admin key"
          verb="Sign in"
          takesFocus
          check={(client) => client.get("admin/targets")}
          onKey={onKey}
        />
        <p class="muted small">
          It is <code>admin_key</code> in the config file. With no config, Weir showed it on its first run as{" "}
          <code>WEIR_ADMIN_KEY</code>, or wrote it to <code>keys.env</code> in the data directory.
        </p>
      </div>
    </main>
  );
}

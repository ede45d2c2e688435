import { useEffect, useRef, useState } from "preact/hooks";
import { Client } from "../api/client";
import { useAction } from "../api/hooks";
import { TextField } from "../ui/fields";
import { Problem } from "../ui/states";

interface Props {
  label: string;
  verb: string;
  takesFocus?: boolean;
  /** Throws if the key won't do. */
  check: (client: Client) => Promise<unknown>;
  onKey: (key: string) => void;
}

export function KeyForm({ label, verb, takesFocus, check, onKey }: Props) {
  const [key, setKey] = useState("");
  const { isBusy, error, run } = useAction();
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    if (takesFocus) form.current?.querySelector("input")?.focus();
  }, [takesFocus]);
  const submit = (event: Event) => {
    event.preventDefault();
    run(() => check(new Client(key.trim())).then(() => onKey(key.trim())));
  };
  return (
    <form ref={form} class="stack" onSubmit={submit}>
      <TextField
        label={label}
        isSecret
        required
        value={key}
        onChange={setKey}
        hint="It stays in this tab's memory, until you reload or sign out."
      />
      <Problem error={error} />
      <button class="primary" aria-busy={isBusy}>
        {verb}
      </button>
    </form>
  );
}

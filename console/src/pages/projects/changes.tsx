/** The dialog for each change that can be made to the gateway, a project or a key. */
import { useState } from "preact/hooks";
import type { Member } from "../../api/types";
import { useSession } from "../../session";
import { Dialog, FormDialog } from "../../ui/dialog";
import { type Choices, SelectField } from "../../ui/fields";
import { fullName, pathOf, scopeOf } from "./members";
import { RulesDialog } from "./rules-dialog";

export interface Change {
  /** "add" makes a project in the gateway, or a key in a project. */
  kind: "add" | "edit" | "rotate" | "revoke" | "remove";
  member: Member;
}

const GRACES: Choices = [
  ["0s", "At once"],
  ["1h", "In an hour"],
  ["24h", "In a day"],
  ["168h", "In a week"],
];

function SecretDialog({ name, secret, onClose }: { name: string; secret: string; onClose: () => void }) {
  const { setProjectKey } = useSession();
  const [note, setNote] = useState("");
  // Over plain HTTP, but for localhost, a browser has no clipboard to offer.
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(secret);
      setNote("Copied.");
    } catch {
      setNote("The browser would not copy it. Select it and copy it yourself.");
    }
  };
  const adopt = () => {
    setProjectKey(secret);
    setNote("The playground and the review page now use it.");
  };
  return (
    <Dialog title={`The secret of ${name}`} onClose={onClose}>
      <p>Copy it now. Weir keeps only its digest, and cannot show it again.</p>
      <input
        class="secret"
        aria-label="Secret"
        readOnly
        value={secret}
        onFocus={(event) => event.currentTarget.select()}
      />
      <p class="muted small" role="status">
        {note}
      </p>
      <div class="tools end">
        <button onClick={adopt}>Use in this console</button>
        <button class="primary" onClick={() => void copy()}>
          Copy
        </button>
      </div>
    </Dialog>
  );
}

export function ChangeDialog({
  kind,
  member,
  onChanged,
  onClose,
}: Change & { onChanged: () => void; onClose: () => void }) {
  const { admin } = useSession();
  const [issued, setIssued] = useState<Member>();
  const [grace, setGrace] = useState("0s");
  const [name, path, scope] = [fullName(member), pathOf(member), scopeOf(member)];
  const send = async (...request: Parameters<typeof admin.send>) => {
    const reply = await admin.send<Member>(...request);
    onChanged();
    if (reply.key) setIssued(reply);
    else onClose();
  };

  if (issued?.key) return <SecretDialog name={fullName(issued)} secret={issued.key} onClose={onClose} />;
  switch (kind) {
    case "add":
      return scope === "gateway" ? (
        <RulesDialog
          title="New project"
          scope="project"
          onSave={(body) => send("POST", "admin/projects", body)}
          onClose={onClose}
        />
      ) : (
        <RulesDialog
          title={`New key in ${name}`}
          scope="key"
          onSave={(body) => send("POST", `${path}/keys`, body)}
          onClose={onClose}
        />
      );
    case "edit":
      return (
        <RulesDialog
          title={`Edit ${name}`}
          scope={scope}
          member={member}
          onSave={(body) => send("PATCH", path, body)}
          onClose={onClose}
        />
      );
    case "rotate":
      return (
        <FormDialog
          title={`Rotate ${name}`}
          verb="Rotate"
          onSubmit={() => send("POST", `${path}/rotate`, { grace })}
          onClose={onClose}
        >
          <p>The key gets a new secret. Its name, rules and spending stay.</p>
          <SelectField label="The old secret stops" value={grace} choices={GRACES} onChange={setGrace} />
        </FormDialog>
      );
    case "revoke":
      return (
        <FormDialog
          title={`Revoke ${name}?`}
          verb="Revoke"
          isDangerous
          onSubmit={() => send("POST", `${path}/revoke`)}
          onClose={onClose}
        >
          <p>Its secret stops working for good. Calls that Weir has already taken will finish.</p>
        </FormDialog>
      );
    case "remove":
      return (
        <FormDialog
          title={`Remove ${name}?`}
          verb="Remove"
          isDangerous
          onSubmit={() => send("DELETE", path)}
          onClose={onClose}
        >
          <p>
            {scope === "key"
              ? "The key is revoked and unlisted."
              : "Its keys are revoked, and its cached answers dropped."}{" "}
            What it spent stays in reports. This cannot be undone.
          </p>
        </FormDialog>
      );
  }
}

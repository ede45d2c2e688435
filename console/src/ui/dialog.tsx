import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../api/hooks";
import { Icon } from "./icon";
import { Problem } from "./states";

interface Props {
  title: string;
  onClose: () => void;
  isWide?: boolean;
  children: ComponentChildren;
}

/** Modal for as long as it is rendered. The browser keeps focus inside it, and gives focus back afterwards. */
export function Dialog({ title, onClose, isWide, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    element?.querySelector("input")?.focus();
    return () => element?.close();
  }, []);
  // The event also comes once it is no longer rendered, when another dialog may have taken its place.
  const onDismissed = () => dialog.current?.isConnected && onClose();
  return (
    <dialog ref={dialog} class={isWide ? "wide" : undefined} aria-labelledby={titleId} onClose={onDismissed}>
      <header class="heading">
        <h2 id={titleId}>{title}</h2>
        <button type="button" class="quiet" aria-label="Close" onClick={onClose}>
          <Icon name="close" />
        </button>
      </header>
      {children}
    </dialog>
  );
}

interface FormProps extends Props {
  verb: string;
  isDangerous?: boolean;
  /** The dialog stays open and shows why, if this fails. */
  onSubmit: () => Promise<unknown>;
}

export function FormDialog({ verb, isDangerous, onSubmit, children, ...dialog }: FormProps) {
  const { isBusy, error, run } = useAction();
  return (
    <Dialog {...dialog}>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          run(onSubmit);
        }}
      >
        {children}
        <footer class="stack">
          <Problem error={error} />
          <div class="tools end">
            <button type="button" onClick={dialog.onClose}>
              Cancel
            </button>
            <button class={isDangerous ? "dangerous" : "primary"} aria-busy={isBusy}>
              {verb}
            </button>
          </div>
        </footer>
      </form>
    </Dialog>
  );
}

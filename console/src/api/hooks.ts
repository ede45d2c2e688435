import { useCallback, useEffect, useState } from "preact/hooks";
import type { Client } from "./client";

export interface Query<T> {
  /** Kept while it is loaded again, and if that fails. */
  data?: T;
  error?: Error;
  reload: () => void;
}

export type Loader<T> = (signal: AbortSignal) => Promise<T>;

/** Loads afresh whenever `load` changes, and again every `everyMs` while the tab can be seen. */
export function useQuery<T>(load: Loader<T>, everyMs = 0): Query<T> {
  const [outcome, setOutcome] = useState<{ load: Loader<T>; data?: T; error?: Error }>();
  const [round, setRound] = useState(0);
  useEffect(() => {
    const stopper = new AbortController();
    let timer: number | undefined;
    const tick = () => (document.hidden ? (timer = setTimeout(tick, everyMs)) : void run());
    const run = async () => {
      const result = await load(stopper.signal).then(
        (data) => ({ data }),
        (error: Error) => ({ error }),
      );
      if (stopper.signal.aborted) return;
      setOutcome((last) => ({ load, data: last?.load === load ? last.data : undefined, ...result }));
      if (everyMs) timer = setTimeout(tick, everyMs);
    };
    void run();
    return () => {
      stopper.abort();
      clearTimeout(timer);
    };
  }, [load, everyMs, round]);
  const reload = useCallback(() => setRound((last) => last + 1), []);
  return outcome?.load === load ? { data: outcome.data, error: outcome.error, reload } : { reload };
}

export function useGet<T>(client: Client, path: string, everyMs = 0): Query<T> {
  return useQuery(
    useCallback((signal: AbortSignal) => client.get<T>(path, signal), [client, path]),
    everyMs,
  );
}

/** Something that the user asked for, which runs once at a time and whose failure is to be shown. */
export function useAction() {
  const [isBusy, setIsBusy] = useState(false);
  const [error, setError] = useState<Error>();
  const run = (action: () => Promise<unknown>) => {
    if (isBusy) return;
    setIsBusy(true);
    setError(undefined);
    void action()
      .catch(setError)
      .finally(() => setIsBusy(false));
  };
  return { isBusy, error, run };
}

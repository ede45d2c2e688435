import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Client } from "./api/client";

export interface Session {
  admin: Client;
  /** For the pages that call models, which the admin key cannot. */
  project: Client | undefined;
  setProjectKey: (key: string | undefined) => void;
  signOut: () => void;
}

export const SessionContext = createContext<Session | undefined>(undefined);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error("Nobody has signed in.");
  return session;
}

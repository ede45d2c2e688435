import "uplot/dist/uPlot.min.css";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/controls.css";
import "./styles/data.css";
import "./styles/workbench.css";

import { render } from "preact";
import { useMemo, useState } from "preact/hooks";
import { Client } from "./api/client";
import { SignIn } from "./pages/sign-in";
import { type Session, SessionContext } from "./session";
import { Shell } from "./shell";

/** Keys live in this component's state and nowhere else, so closing or reloading the tab forgets them. */
function App() {
  const [adminKey, setAdminKey] = useState<string>();
  const [projectKey, setProjectKey] = useState<string>();
  const [wasRefused, setWasRefused] = useState(false);

  const admin = useMemo(() => {
    const onRefused = () => {
      setWasRefused(true);
      setAdminKey(undefined);
      setProjectKey(undefined);
    };
    return adminKey ? new Client(adminKey, onRefused) : undefined;
  }, [adminKey]);
  const project = useMemo(() => (projectKey ? new Client(projectKey) : undefined), [projectKey]);

  if (!admin) return <SignIn wasRefused={wasRefused} onKey={setAdminKey} />;
  const session: Session = {
    admin,
    project,
    setProjectKey,
    signOut() {
      setWasRefused(false);
      setAdminKey(undefined);
      setProjectKey(undefined);
    },
  };
  return (
    <SessionContext.Provider value={session}>
      <Shell />
    </SessionContext.Provider>
  );
}

render(<App />, document.body.appendChild(document.createElement("div")));

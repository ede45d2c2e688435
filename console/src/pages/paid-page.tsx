import type { ComponentChildren } from "preact";
import type { Client } from "../api/client";
import { useGet } from "../api/hooks";
import type { Usage } from "../api/types";
import { linkTo } from "../location";
import { useSession } from "../session";
import { Page } from "../ui/page";
import { KeyForm } from "./key-form";

async function checkProjectKey(client: Client) {
  if (!(await client.get<Usage>("v1/usage")).project)
    throw new Error("That is the admin key, which has no budget. Use a project's key.");
}

function Payer({ client }: { client: Client }) {
  const { setProjectKey } = useSession();
  const project = useGet<Usage>(client, "v1/usage").data?.project;
  return (
    <>
      {project && (
        <span class="muted">
          Charged to <strong>{project}</strong>
        </span>
      )}
      <button onClick={() => setProjectKey(undefined)}>Change key</button>
    </>
  );
}

interface Props {
  title: string;
  about: string;
  children: (client: Client) => ComponentChildren;
}

/** A page that calls models, and so first asks whose budget pays. */
export function PaidPage({ children, ...heading }: Props) {
  const { project, setProjectKey } = useSession();
  return (
    <Page {...heading} tools={project && <Payer client={project} />}>
      {project ? (
        children(project)
      ) : (
        <div class="card gate">
          <h2>Choose who pays</h2>
          <p class="muted">
            This page calls models, which the admin key cannot. Give a project's key, or make one under{" "}
            <a href={linkTo("projects")}>Projects</a>.
          </p>
          <KeyForm label="Project key" verb="Use this key" check={checkProjectKey} onKey={setProjectKey} />
        </div>
      )}
    </Page>
  );
}

import type { Client } from "../api/client";
import { useGet } from "../api/hooks";
import type { List, Member } from "../api/types";
import { amendQuery } from "../location";
import { useSession } from "../session";
import { choicesOf, SelectField } from "./fields";

/** Sets `project` in the page's query. */
export function ProjectFilter({ value = "" }: { value?: string }) {
  const projects = useGet<List<Member>>(useSession().admin, "admin/projects").data?.data ?? [];
  return (
    <SelectField
      label="Project"
      isBare
      value={value}
      choices={[["", "All projects"], ...choicesOf(projects.map(({ name }) => name ?? ""))]}
      onChange={(project) => amendQuery({ project })}
    />
  );
}

/** Those that the client's key may use. */
export function useModels(client: Client): string[] {
  return useGet<List<{ id: string }>>(client, "v1/models").data?.data.map(({ id }) => id) ?? [];
}

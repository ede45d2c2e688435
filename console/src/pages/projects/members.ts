import type { Client } from "../../api/client";
import type { List, Member } from "../../api/types";

export type Scope = "gateway" | "project" | "key";

export const scopeOf = ({ name, project }: Member): Scope => (project ? "key" : name ? "project" : "gateway");

export const fullName = ({ name, project }: Member) => (project ? `${project}/${name}` : (name ?? "Gateway"));

export function pathOf({ name, project }: Member): string {
  if (!name) return "admin/gateway";
  return `admin/projects/${project ? `${encodeURIComponent(project)}/keys/` : ""}${encodeURIComponent(name)}`;
}

export async function loadMembers(admin: Client, signal: AbortSignal) {
  const [gateway, projects, keys] = await Promise.all([
    admin.get<Member>("admin/gateway", signal),
    admin.get<List<Member>>("admin/projects", signal),
    admin.get<List<Member>>("admin/keys", signal),
  ]);
  return { gateway, projects: projects.data, keys: keys.data };
}

import { ApiError, type Client, withQuery } from "../../api/client";
import type { Call, List } from "../../api/types";

export interface CallPage extends List<Call> {
  next: string | null;
  searched_to: string | null;
}

export interface Filters {
  search?: string;
  status?: string;
  project?: string;
  model?: string;
  upstream?: string;
}

export const PAGE_SIZE = 50;
/** Weir searches for only so long at a time. After this many tries, going on is left to the user. */
const MOST_TRIES = 8;

async function findById(admin: Client, id: string, signal: AbortSignal): Promise<Call[]> {
  try {
    return [await admin.get<Call>(`v1/calls/${id}`, signal)];
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return [];
    throw error;
  }
}

export async function findCalls(
  admin: Client,
  filters: Filters,
  before: string | undefined,
  signal: AbortSignal,
): Promise<CallPage> {
  if (filters.search && /^req_[0-9a-f]{16}$/.test(filters.search))
    return { data: await findById(admin, filters.search, signal), next: null, searched_to: null };
  const data: Call[] = [];
  for (let tries = 1; ; tries++) {
    const path = withQuery("admin/calls", { ...filters, before, limit: PAGE_SIZE - data.length });
    const page = await admin.get<CallPage>(path, signal);
    data.push(...page.data);
    if (!page.next || data.length === PAGE_SIZE || tries === MOST_TRIES) return { ...page, data };
    before = page.next;
  }
}

export class ApiError extends Error {
  constructor(
    message: string,
    /** 0 if there was no reply. */
    readonly status = 0,
    /** The field at fault. */
    readonly param?: string,
  ) {
    super(message);
  }
}

export type Parameters = Record<string, string | number | undefined>;

/** Leaves out the parameters that are empty. */
export function withQuery(path: string, parameters: Parameters): string {
  const query = Object.entries(parameters)
    .flatMap(([name, value]) => (value ? `${name}=${encodeURIComponent(value)}` : []))
    .join("&");
  return query ? `${path}?${query}` : path;
}

async function errorOf(reply: Response): Promise<ApiError> {
  const body = (await reply.json().catch(() => null)) as {
    error?: { message?: string; param?: string };
  } | null;
  const message =
    body?.error?.message ?? `The reply was ${reply.status}, and not Weir's. Check any proxy in front of it.`;
  return new ApiError(message, reply.status, body?.error?.param);
}

interface Options {
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** Weir's API under one key. Paths have no leading slash, so that a proxy may serve Weir under a prefix. */
export class Client {
  readonly #key: string;

  constructor(
    key: string,
    private readonly onRefused?: () => void,
  ) {
    this.#key = key;
  }

  /** Throws an ApiError unless the status is a success. */
  async open(method: string, path: string, { body, headers, signal }: Options = {}): Promise<Response> {
    if (!/^[ -~]+$/.test(this.#key)) throw new ApiError("That has characters which no key has.", 401);
    const reply = await fetch(path, {
      method,
      signal,
      cache: "no-store",
      body: body === undefined ? undefined : JSON.stringify(body),
      headers: { authorization: `Bearer ${this.#key}`, "content-type": "application/json", ...headers },
    }).catch((error: unknown) => {
      throw signal?.aborted ? error : new ApiError("Weir cannot be reached. Check that it is running.");
    });
    if (reply.status === 401) this.onRefused?.();
    if (!reply.ok) throw await errorOf(reply);
    return reply;
  }

  async get<T>(path: string, signal?: AbortSignal): Promise<T> {
    return (await this.open("GET", path, { signal })).json() as Promise<T>;
  }

  async send<T>(method: "POST" | "PATCH" | "DELETE", path: string, body?: unknown): Promise<T> {
    return (await this.open(method, path, { body })).json() as Promise<T>;
  }
}

"""Stand-ins for GitHub and GitLab, from their API documents. Each has just one pull request."""

import difflib
import hashlib
import hmac
import itertools
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

TOKEN = "forge-token-0f3a9c51e7"
SECRET = "webhook-secret-77c1d2e9"
WEIRS_ACCOUNT, STRANGER = 41, 42
BASE = "b" * 40
BINARY, TOO_LARGE = "binary", "too large"


@dataclass
class File:
    path: str
    before: list
    after: list
    old_path: str = ""
    left_out: str = ""  # BINARY or TOO_LARGE
    cut: int = 0  # characters, from the end of its patch

    @property
    def patch(self):
        patch = "\n".join(list(difflib.unified_diff(self.before, self.after, lineterm=""))[2:])
        return patch[: len(patch) - self.cut]

    @property
    def lines(self):
        """(old number, new number) of each line in the patch, with None for a side that lacks it."""
        old = new = 0
        for line in self.patch.split("\n") if self.patch else []:
            if header := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
                old, new = int(header[1]), int(header[2])
            else:
                yield None if line[0] == "+" else old, None if line[0] == "-" else new
                old, new = old + (line[0] != "+"), new + (line[0] != "-")

    @property
    def changes(self):
        return 0 if self.left_out == BINARY else sum(None in pair for pair in self.lines)


@dataclass
class Comment:
    id: int
    author: int
    body: str
    place: tuple = ()  # (path, old number, new number), if it is inline


@dataclass
class Request:
    method: str
    path: str
    query: dict = field(default_factory=dict)
    json: dict = field(default_factory=dict)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1

    def serve(self):
        forge, url = self.server.forge, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        request = Request(self.command, url.path.removeprefix(forge.prefix), query, json.loads(body or "{}"))
        forge.requests.append(request)
        given = self.headers["authorization"]
        if given != f"Bearer {TOKEN}" or not self.headers["user-agent"]:
            reply = 401, {"message": f"Bad credentials: {given}"}
        elif not url.path.startswith(forge.prefix):
            reply = 404, {"message": "Not Found"}
        else:
            reply = forge.intercept(request) or forge.answer(request)
        if reply == "hang up":
            self.close_connection = True
            return
        status, value, *headers = reply
        data = json.dumps(value).encode()
        self.send_response(status)
        for name, text in {"content-length": len(data), **dict(*headers)}.items():
            self.send_header(name, str(text))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PATCH = do_PUT = serve

    def handle(self):
        with suppress(OSError):
            super().handle()

    def log_message(self, *_):
        pass


class Forge:
    """Set `intercept` to a function of a Request, which may return a reply in place of the usual one."""

    kind = prefix = author = ""
    most_per_page = 100

    def __init__(self, tls=None):
        self.files, self.comments, self.requests = [], [], []
        self.head, self.updated, self.is_open = BASE, 1_800_000_000, True
        self.most_files = 3000
        self.intercept = lambda request: None
        self.ids = itertools.count(5_000_000_000)
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.forge = self
        if tls:
            self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server.server_port}{self.prefix}"

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

    def settings(self, **more):
        usual = {"kind": self.kind, "api_url": self.url, "token": TOKEN, "webhook_secret": SECRET}
        return usual | {"project": "demo", "key": "ci", "write_interval": "0s", "timeout": "20s"} | more

    def push(self, *files, seconds=1):
        """Returns the payload of its delivery."""
        self.files, self.updated = list(files), self.updated + seconds
        self.head = hashlib.sha1(self.head.encode()).hexdigest()
        return self.payload()

    def deliver(self, weir, payload, secret=SECRET, event=None):
        body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        return weir.request("POST", "/forges/hub", body, key=None, headers=self.sign(body, secret, event))

    def time(self, form="%Y-%m-%dT%H:%M:%SZ"):
        return time.strftime(form, time.gmtime(self.updated))

    def page(self, request, items):
        size = min(int(request.query.get("per_page", 20)), self.most_per_page)
        page = int(request.query.get("page", 1))
        following = page + 1 if page * size < len(items) else ""
        return 200, items[(page - 1) * size : page * size], self.paging(following)

    def shown(self, comment):
        return {"id": comment.id, "body": comment.body, self.author: {"id": comment.author}}

    def add(self, body, place=(), author=WEIRS_ACCOUNT):
        if len(body) > 65536:
            return 422, {"message": "Body is too long"}
        self.comments.append(Comment(next(self.ids), author, body, place))
        return 201, self.shown(self.comments[-1])

    def edit(self, comment_id, body):
        for comment in self.comments:
            if comment.id == int(comment_id) and comment.author == WEIRS_ACCOUNT and len(body) <= 65536:
                comment.body = body
                return 200, self.shown(comment)
        return 404, {"message": "Not Found"}

    def answer(self, request):
        for pattern, respond in [("GET /user", lambda _: (200, {"id": WEIRS_ACCOUNT})), *self.routes()]:
            if found := re.fullmatch(pattern, f"{request.method} {request.path}"):
                return respond(request, *found.groups())
        return 404, {"message": "Not Found"}

    @property
    def own(self):
        return [comment for comment in self.comments if comment.author == WEIRS_ACCOUNT]

    @property
    def places(self):
        return [comment.place for comment in self.own if comment.place]

    @property
    def summary(self):
        (summary,) = [comment.body for comment in self.own if not comment.place]
        return summary


class GitHub(Forge):
    kind, prefix, author = "github", "/api/v3", "user"

    def sign(self, body, secret, event):
        signature = hmac.new(secret.encode(), body, "sha256").hexdigest()
        return {"x-github-event": event or "pull_request", "x-hub-signature-256": f"sha256={signature}"}

    def pull(self):
        return {
            "number": 7,
            "state": "open" if self.is_open else "closed",
            "head": {"sha": self.head},
            "base": {"sha": BASE},
            "updated_at": self.time(),
            "changed_files": len(self.files),
            "additions": sum(file.changes for file in self.files),
            "deletions": 0,
        }

    def payload(self, repository="acme/shop", is_push=True):
        action = "synchronize" if is_push else "labeled"
        return {"action": action, "pull_request": self.pull(), "repository": {"full_name": repository}}

    def paging(self, following):
        return {"link": f'<{self.url}/not-to-be-followed?page={following}>; rel="next"'} if following else {}

    def listed(self, file):
        status = (
            "renamed"
            if file.old_path
            else "added"
            if not file.before
            else "modified"
            if file.after
            else "removed"
        )
        item = {"filename": file.path, "status": status, "changes": file.changes, "sha": "c" * 40}
        item |= {"previous_filename": file.old_path} if file.old_path else {}
        return item | ({"patch": file.patch} if file.patch and not file.left_out else {})

    def comment(self, request):
        asked = request.json
        for file in self.files if asked["commit_id"] == self.head else []:
            for pair in file.lines if file.path == asked["path"] else []:
                if pair[["LEFT", "RIGHT"].index(asked["side"])] == asked["line"]:
                    return self.add(asked["body"], (file.path, *pair))
        return self.refusal

    refusal = 422, {"message": "Validation Failed", "errors": [{"field": "pull_request_review_thread.line"}]}

    def routes(self):
        pull, issues = "/repos/acme/shop/pulls/7", "/repos/acme/shop/issues"

        def comments(is_inline):
            return [self.shown(each) for each in self.comments if bool(each.place) == is_inline]

        return [
            (f"GET {pull}", lambda _: (200, self.pull())),
            (
                f"GET {pull}/files",
                lambda r: self.page(r, list(map(self.listed, self.files[: self.most_files]))),
            ),
            (f"GET {pull}/comments", lambda r: self.page(r, comments(True))),
            (f"POST {pull}/comments", self.comment),
            (f"GET {issues}/7/comments", lambda r: self.page(r, comments(False))),
            (f"POST {issues}/7/comments", lambda r: self.add(r.json["body"])),
            (rf"PATCH {issues}/comments/(\d+)", lambda r, number: self.edit(number, r.json["body"])),
        ]


class GitLab(Forge):
    kind, prefix, author = "gitlab", "/api/v4", "author"
    refusal = 400, {"message": '400 Bad request - Note {:line_code=>["must be a valid line code"]}'}

    def sign(self, body, secret, event):
        return {"x-gitlab-event": event or "Merge Request Hook", "x-gitlab-token": secret}

    def refs(self):
        return {"base_sha": BASE, "start_sha": "a" * 40, "head_sha": self.head}

    def pull(self):
        count = len(self.files)
        return {
            "iid": 7,
            "state": "opened" if self.is_open else "closed",
            "sha": self.head,
            "diff_refs": self.refs(),
            "updated_at": self.time("%Y-%m-%dT%H:%M:%S.250Z"),
            "changes_count": f"{self.most_files}+" if count > self.most_files else str(count),
        }

    def payload(self, repository="acme/shop", is_push=True):
        request = {"iid": 7, "action": "update", "last_commit": {"id": self.head}}
        request |= {"updated_at": self.time("%Y-%m-%d %H:%M:%S UTC")} | ({"oldrev": BASE} if is_push else {})
        return {
            "object_kind": "merge_request",
            "project": {"path_with_namespace": repository},
            "object_attributes": request,
        }

    def paging(self, following):
        return {"x-next-page": following}

    def listed(self, file):
        diff = {BINARY: f"Binary files a/{file.path} and b/{file.path} differ\n", TOO_LARGE: ""}
        return {
            "old_path": file.old_path or file.path,
            "new_path": file.path,
            "a_mode": "100644" if file.before else "0",
            "b_mode": "100644" if file.after else "0",
            "diff": diff.get(file.left_out, file.patch and file.patch + "\n"),
            "new_file": not file.before,
            "renamed_file": bool(file.old_path),
            "deleted_file": not file.after,
            "collapsed": False,
            "too_large": file.left_out == TOO_LARGE,
        }

    def comment(self, request):
        position = request.json["position"]
        pair = position.get("old_line"), position.get("new_line")
        for file in self.files if position | self.refs() | {"position_type": "text"} == position else []:
            paths = file.old_path or file.path, file.path
            if paths == (position["old_path"], position["new_path"]) and pair in file.lines:
                _, note = self.add(request.json["body"], (file.path, *pair))
                return 201, {"id": "d" * 40, "notes": [note]}
        return self.refusal

    def routes(self):
        pull = "/projects/acme%2Fshop/merge_requests/7"
        return [
            (f"GET {pull}", lambda _: (200, self.pull())),
            (
                f"GET {pull}/diffs",
                lambda r: self.page(r, list(map(self.listed, self.files[: self.most_files]))),
            ),
            (f"GET {pull}/notes", lambda r: self.page(r, list(map(self.shown, self.comments)))),
            (f"POST {pull}/discussions", self.comment),
            (f"POST {pull}/notes", lambda r: self.add(r.json["body"])),
            (rf"PUT {pull}/notes/(\d+)", lambda r, number: self.edit(number, r.json["body"])),
        ]

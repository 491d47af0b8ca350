"""A model hub on a loopback port, which serves the repositories it is given and refuses all others."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        listing = re.fullmatch(r"/api/models/([^?]+).*", self.path)
        file = re.fullmatch(r"/(.+)/resolve/\w+/(.+)", self.path)
        files = self.server.repositories.get((listing or file or "??")[1])
        if files is None:
            return self.send_error(403)
        if listing:
            data = json.dumps({"id": listing[1], "siblings": [{"rfilename": name} for name in files]}).encode()
        else:
            data = files[file[2]].read_bytes()
        self.send_response(200)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("ETag", f'"{hashlib.sha256(self.path.encode()).hexdigest()}"')
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()
        return self.command == "GET" and self.wfile.write(data)

    do_HEAD = do_GET


@contextmanager
def hub(repositories):
    """`repositories` maps each name to its files, as {name: path}. Gives the value for HF_ENDPOINT."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.repositories = repositories
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

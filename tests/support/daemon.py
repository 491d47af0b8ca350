"""A running `wolf-serve`, and a client that holds its token."""

import json

import httpx


class Daemon:
    def __init__(self, home, *arguments):
        self.home = home
        self.process = home.start("wolf-serve", "--port", "0", *arguments)
        line = self.process.stdout.readline()
        assert line, self.process.stderr.read().decode()
        self.listening = json.loads(line)
        self.url, self.token = self.listening["url"], self.listening["token"]
        self.http = self.client()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        if self.process.poll() is None:
            self.stop()

    def client(self):
        headers = {"Authorization": f"Bearer {self.token}"}
        return httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False, verify=False)

    def stop(self):
        self.process.terminate()
        return self.home.finish(self.process)

    def get(self, path, status=200, **query):
        return _checked(self.http.get(path, params=query or None), status)

    def post(self, path, status=200, /, **fields):
        return _checked(self.http.post(path, json=fields), status)

    def turn(self, message, status=200, **fields):
        return self.post("/api/turns", status, message=message, **fields)

    def frames(self, method, path, headers=None, **fields):
        """The (number, record) pairs of an event stream. Closing the generator hangs up."""
        headers = {"Accept": "text/event-stream"} | (headers or {})
        with self.http.stream(method, path, json=fields or None, headers=headers) as response:
            assert response.status_code == 200, response.read()
            for line in response.iter_lines():
                if line.startswith("id: "):
                    number = int(line.removeprefix("id: "))
                elif line.startswith("data: "):
                    yield number, json.loads(line.removeprefix("data: "))


def _checked(response, status):
    assert response.status_code == status, f"{response.status_code}: {response.text}"
    return response.json()

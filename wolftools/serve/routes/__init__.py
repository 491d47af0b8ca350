"""What each route does. `serve.app` has the table of them, and docs/web.md describes them."""

"""tri as a Model Context Protocol server."""

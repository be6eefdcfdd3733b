"""The daemon, which runs on the camera's board: it decides each link's beams, and leases them to agents."""

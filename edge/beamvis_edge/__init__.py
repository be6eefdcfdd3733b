"""The edge daemon, and the agent that runs on an access point."""

import os

os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its errors reach the caller anyway

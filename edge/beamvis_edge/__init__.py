"""The edge daemon, and the agent that runs on an access point."""

import os

# gRPC need not log its errors, since they reach the caller anyway.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

"""Cameras. Each is read by a process of its own, which can be killed when it hangs."""

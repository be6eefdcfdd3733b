"""The file that a selector runs: its archive, its manifest, earlier formats, and the TFLite runtime."""

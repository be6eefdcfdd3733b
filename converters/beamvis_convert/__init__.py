"""Train beamvis models on a survey, and export them as a bundle."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# TensorFlow uses oneDNN only with AVX-512, though it is faster without that too.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ["KERAS_BACKEND"] = "tensorflow"  # The TFLite converter takes no other backend's models.

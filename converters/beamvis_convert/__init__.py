"""Train beamvis models on a survey, and export them as a bundle."""

import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"  # the converter takes nothing else

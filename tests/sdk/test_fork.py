import subprocess
import sys

PROGRAM = """
import gc, os, signal, sys
from beamvis import BeamSelector, sample
from beamvis.images import read_image

frame = read_image(sample.FRAME)
selector = BeamSelector(sample.BUNDLE, threads=2)
pair = selector.predict(frame).best.pair
for use in ("replace", "predict", "exit"):
    if not os.fork():
        signal.alarm(30)  # This ends a child that hangs.
        if use == "replace":
            selector = BeamSelector(sample.BUNDLE, threads=2)
            gc.collect()
        sys.exit(use != "exit" and selector.predict(frame).best.pair != pair)
    print(use, os.wait()[1], flush=True)
print(selector.predict(frame).best.pair == pair)
"""


def test_a_forked_child_may_replace_use_or_drop_a_selector_with_threads():
    output = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert output.splitlines() == ["replace 0", "predict 0", "exit 0", "True"]

"""Film the demo's live view for the README: python docs/film_view.py. It needs Chromium."""

import io
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from PIL import Image
from playwright.sync_api import ViewportSize, sync_playwright

from beamvis_edge.demo import FRAMES_PER_S

OUTPUT = Path(__file__).with_name("live.gif")
WINDOW: ViewportSize = {"width": 1280, "height": 820}
WIDTH_PX = 880
LOOP_S, FROM_S, SECONDS = 12, 6.5, 5  # the part of the clip in which the link takes a detour
STEP_S = 3 / FRAMES_PER_S


def film(url: str) -> list[Image.Image]:
    with sync_playwright() as playwright:
        offline = ["--disable-background-networking", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        page = browser.new_page(viewport=WINDOW)
        page.goto(url)
        time.sleep(LOOP_S + (FROM_S - time.monotonic()) % LOOP_S)
        started_s, shots = time.monotonic(), []
        for step in range(round(SECONDS / STEP_S)):
            time.sleep(max(started_s + step * STEP_S - time.monotonic(), 0))
            shots.append(page.screenshot(type="jpeg", quality=95))
    return [Image.open(io.BytesIO(shot)) for shot in shots]


def main() -> None:
    command = [sys.executable, "-u", "-m", "beamvis_edge", "demo", "--seconds", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        assert demo.stdout
        try:
            pictures = film(
                next(found[0] for line in demo.stdout if (found := re.search(r"http://\S+", line)))
            )
        finally:
            demo.terminate()
    size = WIDTH_PX, WIDTH_PX * WINDOW["height"] // WINDOW["width"]
    small = [picture.resize(size, Image.Resampling.LANCZOS) for picture in pictures]
    palette = small[len(small) // 2].quantize(96, Image.Quantize.FASTOCTREE)
    first, *rest = (picture.quantize(palette=palette, dither=Image.Dither.NONE) for picture in small)
    first.save(OUTPUT, save_all=True, append_images=rest, duration=STEP_S * 1e3, loop=0, optimize=True)


if __name__ == "__main__":
    main()

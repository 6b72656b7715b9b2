"""Remakes docs/page.png from a simulated study: `python -m tests.page.picture`."""

import io
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from nextpoint_client import connect
from tests.loop import example
from tests.page.browser import launched, settle, visiting
from tests.page.cases import concentration
from tests.servers import ServerProcess

TARGET = Path(__file__).resolve().parents[2] / "docs" / "page.png"
SCREEN = {"viewport": {"width": 1240, "height": 600}, "device_scale_factor": 1.25}


def main():
    rng = np.random.default_rng(3)

    def assay(t):
        level = concentration(t)
        return round(rng.normal(level, (0.1 + 0.01 * level**2) ** 0.5), 2)

    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder) / "experiments.db") as server,
        connect(server.address) as client,
        launched() as browser,
    ):
        experiment = client.create(example("pk-staged"))
        for count in 2, 2, 2, 2:
            experiment.tell([{**p, "conc": assay(p["t"])} for p in experiment.ask(count).points])
        experiment.ask(2)
        with visiting(browser, f"{server.page}#/{experiment.id}", SCREEN) as page:
            settle(page)
            picture = Image.open(io.BytesIO(page.screenshot(full_page=True))).convert("RGB")
    picture.quantize(256, Image.Quantize.MEDIANCUT, dither=Image.Dither.NONE).save(
        TARGET, optimize=True
    )


if __name__ == "__main__":
    main()

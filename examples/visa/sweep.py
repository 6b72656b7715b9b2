"""A VISA instrument in the loop, with no server. For a real one, drop the simulator's argument."""

from pathlib import Path
from typing import Any

import pyvisa

from nextpoint.embedded import embed

HERE = Path(__file__).parent

if __name__ == "__main__":
    manager = pyvisa.ResourceManager(f"{HERE / 'analyser.yaml'}@sim")
    analyser: Any = manager.open_resource(
        "ASRL1::INSTR", read_termination="\n", write_termination="\n"
    )
    with analyser, embed("filter.db") as client:
        experiment = client.create(HERE / "filter.yaml")
        last = experiment.run(lambda at: float(analyser.query(f"MEAS:GAIN? {at['frequency']:g}")))
        cutoff = experiment.posterior().parameters["cutoff"]
        print(f"cutoff {cutoff.mean:.0f} ± {cutoff.sd:.0f} Hz: {last.reason}")

"""Steers two rovers at once with asyncio. It takes the id of an experiment made from `rover`."""

import asyncio
import math
import random
import sys

from nextpoint_client import Point, aio


async def drive_and_read(rover: int, x: float, y: float) -> Point:
    """Stands in for the radio link. A rover stops a little off, and says where it really is."""
    await asyncio.sleep(0.01)
    if math.hypot(x - 60, y - 240) < 25:
        raise OSError(f"rover {rover} found a bog")
    x, y = x + random.gauss(0, 0.5), y + random.gauss(0, 0.5)
    return {"x": x, "y": y, "moisture": random.gauss(25 + 6 * math.sin(x / 90 + y / 140), 1)}


async def visit(experiment: aio.Experiment, rover: int, point: Point) -> None:
    try:
        reading = await drive_and_read(rover, point["x"], point["y"])
    except OSError as trouble:
        await experiment.mark_unreachable(point, str(trouble))
    else:
        await experiment.tell({**point, **reading})


async def survey(experiment_id: str) -> None:
    async with aio.connect() as client:
        experiment = await client.get(experiment_id)
        while True:
            # What is pending is the server's to remember, so a restarted controller loses nothing.
            if not await experiment.pending() and not (stage := await experiment.ask()).points:
                break
            await asyncio.gather(
                *(
                    visit(experiment, point.sensor or 1, {"point": point.id, **point.inputs})
                    for point in await experiment.points()
                    if point.state == "pending"
                )
            )
        moisture, status = await experiment.map(), await experiment.status()
        mean_sd = sum(moisture.sd) / len(moisture.sd)
        print(f"sd {mean_sd:.2f} on average, from {status.observation_count} sites: {stage.reason}")


if __name__ == "__main__":
    random.seed(1)
    asyncio.run(survey(sys.argv[1]))

"""Population models of the public theophylline and warfarin data, twice over: as specs, and in
NumPyro with explicit solutions. The second share no code with the product."""

import csv
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from numpyro import distributions as dist
from numpyro import infer


class Study(NamedTuple):
    file: str
    # Name: the median and the sd of the log of its typical value. Each has an omega too.
    typical: dict[str, tuple[float, float]]
    # Name: the scale of a half-normal prior.
    noise: dict[str, float]
    # Whether clearance and volume are correlated.
    correlated: bool = False


_WARFARIN = {"CL": (0.15, 0.5), "V": (8, 0.3), "ka": (1, 0.5)}
STUDIES = {
    "theophylline": Study(
        "pk/theoph_nonmem.csv", {"CL": (3, 0.5), "V": (30, 0.3), "ka": (1.5, 0.5)}, {"add": 1}, True
    ),
    "warfarin": Study("pk/warfarin_pk_nonmem.csv", _WARFARIN, {"add": 1, "prop": 0.3}),
    "warfarin-pkpd": Study(
        "pk/warfarin_pkpd_nonmem.csv",
        _WARFARIN | {"base": (100, 0.2), "C50": (1, 0.7), "kout": (0.05, 0.5)},
        {"add": 1, "prop": 0.3, "add_pca": 10},
    ),
}
_OMEGA_SCALE = 0.5
_WEIGHT_POWERS = {"CL": 0.75, "V": 1}


def spec_of(study: Study) -> dict:
    def size(name: str) -> str:
        return f" * (WT / 70)^{_WEIGHT_POWERS[name]}" if name in _WEIGHT_POWERS else ""

    error = "sqrt(add^2 + (prop * c)^2)" if "prop" in study.noise else "add"
    spec = {
        "inputs": {"TIME": {"min": 0, "max": 144, "clock": True}},
        "covariates": {"WT": 70},
        "parameters": {
            **{f"tv{n}": f"lognormal(log({m}), {sd})" for n, (m, sd) in study.typical.items()},
            **{f"omega{name}": f"halfnormal({_OMEGA_SCALE})" for name in study.typical},
            **{name: f"halfnormal({scale})" for name, scale in study.noise.items()},
        },
        "individual": {n: f"lognormal(log(tv{n}{size(n)}), omega{n})" for n in study.typical},
        "odes": {"gut": {"rate": "-ka * gut"}, "central": {"rate": "ka * gut - CL * c"}},
        "doses": [{"time": 0, "amount": 100, "into": "gut"}],
        "define": {"c": "central / V"},
        "responses": {"conc": f"normal(c, {error})"},
    }
    if study.correlated:
        spec["parameters"]["rho"] = "uniform(-1, 1)"
        spec["correlations"] = [{"between": ["CL", "V"], "value": "rho"}]
    if "kout" in study.typical:
        rate = "kout * (base * C50 / (C50 + c) - activity)"
        spec["odes"]["activity"] = {"rate": rate, "initial": "base"}
        spec["responses"]["pca"] = "normal(activity, add_pca)"
    return spec


def records_of(path: Path) -> list[dict]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def arrays_of(records: list[dict]) -> dict:
    """Every subject has one dose, at time 0."""
    doses = {row["ID"]: row for row in records if row["EVID"] == "1"}
    data = {key: np.array([float(row[key]) for row in doses.values()]) for key in ("AMT", "WT")}
    for kind, name in (("1", "conc"), ("2", "pca")):
        rows = [row for row in records if row["EVID"] == "0" and row.get("DVID", "1") == kind]
        data[name] = (
            np.array([list(doses).index(row["ID"]) for row in rows], int),
            *(np.array([float(row[key]) for row in rows]) for key in ("TIME", "DV")),
        )
    return data


def plain_model(study: Study, centred: Collection[str] = ()) -> Callable[[dict], None]:
    """The individual parameters that are not named as centred are sampled by their scores."""

    def model(data: dict) -> None:
        own, scores = {}, {}
        for name, (median, sd) in study.typical.items():
            typical = numpyro.sample(f"tv{name}", dist.LogNormal(np.log(median), sd))
            omega = numpyro.sample(f"omega{name}", dist.HalfNormal(_OMEGA_SCALE))
            mean = jnp.log(typical * (data["WT"] / 70) ** _WEIGHT_POWERS.get(name, 0))
            sd = omega
            if study.correlated and name == "V":
                rho = numpyro.sample("rho", dist.Uniform(-1, 1))
                mean, sd = mean + omega * rho * scores["CL"], omega * jnp.sqrt(1 - rho**2)
            if name in centred:
                log_value = numpyro.sample(f"log {name}", dist.Normal(mean, sd))
            else:
                log_value = mean + sd * numpyro.sample(f"z {name}", dist.Normal(0 * data["WT"], 1))
            scores[name] = (log_value - mean) / sd
            own[name] = numpyro.deterministic(name, jnp.exp(log_value))
        noise = {name: numpyro.sample(name, dist.HalfNormal(s)) for name, s in study.noise.items()}

        def concentration(who: jax.Array, time: jax.Array) -> jax.Array:
            ka, volume = own["ka"][who], own["V"][who]
            ke = own["CL"][who] / volume
            shape = (jnp.exp(-ke * time) - jnp.exp(-ka * time)) * ka / (ka - ke)
            return jnp.asarray(data["AMT"])[who] / volume * shape

        who, time, measured = data["conc"]
        level = concentration(who, time)
        sd = jnp.sqrt(noise["add"] ** 2 + (noise.get("prop", 0) * level) ** 2)
        numpyro.sample("conc", dist.Normal(level, sd), obs=measured)
        if "kout" in own:
            # The turnover equation is linear in the activity, so its solution is an integral.
            # Nodes crowd towards the dose, where the inhibition sets in within minutes.
            who, time, measured = data["pca"]
            nodes, weights = np.polynomial.legendre.leggauss(14)
            share = (nodes[:, None] + 1) / 2
            past, widths = time * share**3, time * 1.5 * share**2 * weights[:, None]
            kout, half = own["kout"][who], own["C50"][who]
            made = kout * jnp.exp(-kout * (time - past)) * half / (half + concentration(who, past))
            activity = own["base"][who] * (jnp.exp(-kout * time) + (widths * made).sum(axis=0))
            numpyro.sample("pca", dist.Normal(activity, noise["add_pca"]), obs=measured)

    return model


def sampler(
    study: Study, warmup: int, draws: int, centred: Collection[str] = (), **options
) -> Callable:
    """(seed, arrays) -> the draws of one chain, all under one `jit`."""

    @jax.jit
    def run(seed: int, data: dict) -> dict:
        start = infer.init_to_median(num_samples=101)
        kernel = infer.NUTS(plain_model(study, centred), init_strategy=start, **options)
        chain = infer.MCMC(kernel, num_warmup=warmup, num_samples=draws, progress_bar=False)
        chain.run(jax.random.key(seed), data)
        return chain.get_samples()

    def draws_of(seed: int, data: dict) -> dict:
        with jax.enable_x64(True):
            return jax.tree.map(np.asarray, run(seed, data))

    return draws_of

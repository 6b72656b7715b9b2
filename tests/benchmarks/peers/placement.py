"""Other tools placing sensors on the unit square, under the kernel of the `square` example.

A program of its own, since the tools' requirements conflict with each other's. It is given a tool,
the grid's side, the number of sites and the repeats, and prints the times and designs as JSON, or
null if the tool is not installed. Imports are not timed. One more call comes before the repeats.
"""

import json
import sys
import time

import numpy as np
from scipy.spatial.distance import cdist

LENGTH, NOISE_VARIANCE = 0.2, 0.01


def kernel(a, b):
    scaled = cdist(a, b)
    scaled *= np.sqrt(5) / LENGTH
    return (1 + scaled * (1 + scaled / 3)) * np.exp(-scaled)


def python_sensors():
    import pysensors

    def place(grid, count, seed):
        basis = pysensors.basis.SVD(n_basis_modes=count, random_state=seed)
        model = pysensors.SSPOR(basis=basis, n_sensors=count).fit(kernel(grid, grid), quiet=True)
        return grid[model.get_selected_sensors()]

    return place


def lapack():
    from scipy.linalg.lapack import dpstrf

    def place(grid, count, seed):
        matrix = kernel(grid, grid)
        matrix[np.diag_indices(len(grid))] += NOISE_VARIANCE
        return grid[dpstrf(matrix.T, lower=1, overwrite_a=1)[1][:count] - 1]

    return place


def _torch_kernel():
    from gpytorch.kernels import MaternKernel

    matern = MaternKernel(nu=2.5).double()
    matern.lengthscale = LENGTH
    return matern


def gpytorch(on_demand=False):
    """Called in the usual way, a kernel is evaluated in full before the first pivot."""
    import torch
    from linear_operator.operators import KernelLinearOperator

    matern = _torch_kernel()

    @torch.no_grad()
    def place(grid, count, seed):
        sites = torch.from_numpy(grid)
        matrix = KernelLinearOperator(sites, sites, matern.forward) if on_demand else matern(sites)
        _, pivots = matrix.pivoted_cholesky(count, error_tol=0, return_pivots=True)
        return grid[pivots[:count].numpy()]

    return place


def botorch():
    """Takes the site of greatest variance, given all those before it."""
    import torch
    from botorch.models import SingleTaskGP
    from gpytorch.means import ZeroMean

    def model_of(sites):
        readings = torch.zeros(len(sites), 1, dtype=torch.double)
        noise = torch.full_like(readings, NOISE_VARIANCE)
        parts = {"covar_module": _torch_kernel(), "mean_module": ZeroMean()}
        return SingleTaskGP(sites, readings, noise, outcome_transform=None, **parts).eval()

    @torch.no_grad()
    def place(grid, count, seed):
        # The model needs a reading, and with none every site ties.
        choices, chosen = torch.from_numpy(grid), [0]
        while len(chosen) < count:
            variances = model_of(choices[chosen]).posterior(choices[:, None]).variance
            chosen.append(int(variances.argmax()))
        return grid[chosen]

    return place


def gpcam():
    from gpcam import GPOptimizer

    def place(grid, count, seed):
        np.random.seed(seed)
        sites = np.zeros((1, 2))
        process = GPOptimizer(
            sites,
            np.zeros(1),
            init_hyperparameters=np.ones(1),
            noise_variances=np.full(1, NOISE_VARIANCE),
            kernel_function=lambda a, b, _: kernel(a, b),
        )
        while len(sites) < count:
            site = process.ask(np.array([[0.0, 1.0]] * 2), acquisition_function="variance")["x"]
            process.tell(site, np.zeros(1), noise_variances=np.full(1, NOISE_VARIANCE))
            sites = np.vstack([sites, site])
        return sites

    return place


def sgptools():
    import gpflow
    from sgptools.methods import ContinuousSGP

    def place(grid, count, seed):
        np.random.seed(seed)
        matern = gpflow.kernels.Matern52(variance=1.0, lengthscales=LENGTH)
        return ContinuousSGP(count, grid, matern, NOISE_VARIANCE, X_candidates=grid).optimize()[0]

    return place


TOOLS = {
    **{
        tool.__name__: tool for tool in (python_sensors, lapack, gpytorch, botorch, gpcam, sgptools)
    },
    "gpytorch_on_demand": lambda: gpytorch(on_demand=True),
}


def main(tool, side, count, repeats):
    try:
        place = TOOLS[tool]()
    except ModuleNotFoundError:
        print("null")
        return
    values = np.linspace(0, 1, int(side))
    grid = np.stack(np.meshgrid(values, values, indexing="ij"), axis=-1).reshape(-1, 2)
    seconds, designs = [], []
    for seed in range(1 + int(repeats)):
        start = time.perf_counter()
        design = place(grid, int(count), seed)
        seconds.append(time.perf_counter() - start)
        designs.append(design.tolist())
    print(json.dumps({"seconds": seconds, "designs": designs}))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""The triangular factors that readings leave behind, for one choice of kernel parameters.

Given the trend, the posterior covariance of two points is the kernel's, plus the signed inner
product of their *factors*. Readings enter through a Karhunen–Loève expansion (`Reduced`), or
exactly, as further blocks of a Cholesky factor (`Block`). The trend's prior and the unknown
variance come later, in `Process`, so that changing them refits nothing.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from nextpoint.arrays import Floats, Indices
from nextpoint.checkpoints import checkpoint
from nextpoint.cores import on_cores
from nextpoint.model.field.expansion import Expansion
from nextpoint.model.field.field import Field
from nextpoint.model.field.kernels import Kernel, Stationary

# The least noise variance, as a share of the process's. It lets readings coincide.
NUGGET = 1e-10
_SITES_AT_ONCE = 768


class Reduced(NamedTuple):
    expansion: Expansion
    # Upper triangular. Its Gram matrix is the posterior precision of the expansion's terms.
    root: Floats
    # The sum, over the readings, of the variance that the expansion drops over that of the noise.
    dropped: float


class Block(NamedTuple):
    places: Floats
    # The block's row of the Cholesky factor: left of the diagonal (with signs), and on it.
    left: Floats
    diagonal: Floats
    # Its factors at all the domain's sites, once they have been needed.
    kept: list[Floats]


@dataclass(frozen=True, eq=False)
class Fit:
    field: Field
    scales: Floats
    reduced: Reduced | None
    blocks: tuple[Block, ...]
    # [factors, regressors + 1]: the regressors and the response, whitened like the readings.
    loadings: Floats
    # Upper triangular, with Gram matrix [F y]' C⁻¹ [F y] for the readings' covariance C.
    summary: Floats
    # The sum of f f' / noise over the readings.
    plain_information: Floats
    # Of C.
    log_det: float
    count: int
    # [readings, regressors + 1] in parts: what the process leaves of them, in standard units.
    residuals: tuple[Floats, ...] = ()

    @staticmethod
    def empty(field: Field, scales: Floats, expansion: Expansion | None = None) -> "Fit":
        size, rank = len(field.trend.names), expansion.rank if expansion else 0
        reduced = Reduced(expansion, np.eye(rank, order="F"), 0.0) if expansion else None
        loadings, summary = np.zeros((2 * rank, size + 1)), np.zeros((size + 1, size + 1))
        return Fit(field, scales, reduced, (), loadings, summary, np.zeros((size, size)), 0.0, 0)

    @cached_property
    def kernel(self) -> Kernel:
        return self.field.kernel(self.scales)

    @cached_property
    def signs(self) -> Floats:
        """An expansion takes its terms' prior variance out, and puts their posterior's back."""
        signs, rank = -np.ones(len(self.loadings)), len(self.reduced.root) if self.reduced else 0
        signs[rank : 2 * rank] = 1
        return signs

    def noise(self, settings: Floats, variances: Floats) -> Floats:
        """The variance of each reading's noise, given the process's prior `variances` there."""
        factors = 1.0 if self.field.noise is None else self.field.noise_factors(settings)
        return np.maximum((float(self.scales[-1]) * factors) ** 2, NUGGET * variances)

    def project(self, places: Floats, regressors: Floats, sites: Indices | None = None) -> Floats:
        """[factors + regressors + 1, places]

        After the factors come what the readings leave unexplained of the regressors, and last,
        minus the mean that a trend of zero would give. If the places are `sites` of the domain,
        their factors are looked up, so that a further reading costs only its own.
        """
        checkpoint()
        kernel, width, done = self.kernel, len(self.loadings), 0
        projected = np.empty((width + len(regressors) + 1, len(places)))
        if self.reduced:
            expansion, done = self.reduced.expansion, 2 * self.reduced.expansion.rank
            terms, whitened = np.split(projected[:done], 2)
            whitened[:] = terms[:] = expansion.terms(places)
            solve_in_place(self.reduced.root, whitened)
        for index, block in enumerate(self.blocks):
            rows, before = projected[done : done + len(block.places)], projected[:done]
            done += len(rows)
            if sites is not None:
                self._at_every_site(index).take(sites, axis=1, out=rows, mode="clip")
                continue
            if len(before):
                np.matmul(block.left, before, out=rows)
                rows += kernel.between(block.places, places)
            else:
                rows[:] = kernel.between(block.places, places)
            solve_in_place(block.diagonal, rows)
        projected[width:-1], projected[-1] = regressors, 0
        if width:
            projected[width:] -= self.loadings.T @ projected[:width]
        return projected

    def _at_every_site(self, index: int) -> Floats:
        """One block's factors. Those of the blocks before it must be kept already."""
        block = self.blocks[index]

        def factors(columns: slice) -> Floats:
            places, done = self.kernel.places(self.field.domain.sites[columns]), 0
            rows = np.ascontiguousarray(self.kernel.between(block.places, places))
            for earlier in self.blocks[:index]:
                size = len(earlier.places)
                rows += block.left[:, done : done + size] @ earlier.kept[0][:, columns]
                done += size
            solve_in_place(block.diagonal, rows)
            return rows

        if not block.kept:
            checkpoint()
            count = len(self.field.domain.sites)
            parts = -(-count // _SITES_AT_ONCE)
            edges = [count * part // parts for part in range(parts + 1)]
            block.kept[:] = [np.hstack(on_cores(factors, list(map(slice, edges, edges[1:]))))]
        return block.kept[0]

    def push(self, places: Floats, weights: Floats) -> Floats:
        """[places, coordinates]: the slopes of sum(weights * factors), by undoing the steps of
        `project` from the last to the first. It overwrites the weights."""
        assert isinstance(self.kernel, Stationary)
        anchors, done = [block.places for block in self.blocks], len(weights)
        for block in reversed(self.blocks):
            rows, done = weights[done - len(block.places) : done], done - len(block.places)
            solve_in_place(block.diagonal, rows, transposed=False)
            if done:
                weights[:done] += block.left.T @ rows
        if self.reduced:
            expansion, (terms, whitened) = self.reduced.expansion, np.split(weights[:done], 2)
            solve_in_place(self.reduced.root, whitened, transposed=False)
            anchors.insert(0, expansion.places)
            weights = np.concatenate([expansion.weights @ (terms + whitened), weights[done:]])
        return self.kernel.sloped(places, np.concatenate(anchors))[1](weights.T)

    def with_exact(self, settings: Floats, values: Floats) -> "Fit":
        """Appends one block to the Cholesky factor."""
        kernel, width = self.kernel, len(self.loadings)
        places, regressors = kernel.places(settings), self.field.regressors(settings)
        noise = self.noise(settings, kernel.variances(places))
        projected = self.project(places, regressors)
        left = projected[:width].T * self.signs
        covariance = kernel.between(places, places) + left @ projected[:width]
        diagonal = _upper_cholesky(covariance, noise)
        whitened = projected[width:].T.copy()
        whitened[:, -1] += values
        solve_in_place(diagonal, whitened)
        return replace(
            self._counting(regressors, noise, np.log(diagonal.diagonal()).sum(), whitened),
            blocks=(*self.blocks, Block(places, left, diagonal, [])),
            loadings=np.vstack([self.loadings, whitened]),
            summary=with_rows(self.summary, whitened),
        )

    def with_reduced(self, settings: Floats, values: Floats) -> "Fit":
        """Updates the expansion's factor. What the expansion drops counts as further noise."""
        assert self.reduced
        assert not self.blocks
        checkpoint()
        (expansion, root, dropped), kernel = self.reduced, self.kernel
        places, regressors = kernel.places(settings), self.field.regressors(settings)
        rank, variances = expansion.rank, kernel.variances(places)
        terms, noise = expansion.terms(places), self.noise(settings, variances)
        missing = np.maximum(variances - np.einsum("ij,ij->j", terms, terms), 0)
        sd = np.sqrt(noise + missing)
        joint: Floats = np.zeros((rank + len(self.summary),) * 2, order="F")
        joint[:rank, :rank], joint[:rank, rank:] = root, self.loadings[rank:]
        joint[rank:, rank:] = self.summary
        rows = (np.vstack([terms, regressors, values]) / sd).T
        joint = with_rows(joint, rows)
        root, before = np.asfortranarray(joint[:rank, :rank]), root
        residuals = rows[:, rank:] - rows[:, :rank] @ blas.dtrsm(1.0, root, joint[:rank, rank:])
        growth = np.log(np.abs(root.diagonal() / before.diagonal())).sum()
        return replace(
            self._counting(regressors, noise, np.log(sd).sum() + growth, residuals),
            reduced=Reduced(expansion, root, dropped + (missing / noise).sum()),
            loadings=np.vstack([self.loadings[:rank], joint[:rank, rank:]]),
            summary=joint[rank:, rank:].copy(),
        )

    def _counting(
        self, regressors: Floats, noise: Floats, half_log_det: float, residuals: Floats
    ) -> "Fit":
        return replace(
            self,
            plain_information=self.plain_information + regressors / noise @ regressors.T,
            log_det=self.log_det + 2 * half_log_det,
            count=self.count + len(noise),
            residuals=(*self.residuals, residuals.copy()),
        )


def solve_in_place(upper: Floats, rows: Floats, transposed: bool = True) -> None:
    """Replaces the C-contiguous `rows` with inverse(upper') @ rows, or inverse(upper) @ rows."""
    if rows.size:
        blas.dtrsm(1.0, upper, rows.T, side=1, trans_a=not transposed, overwrite_b=True)


def with_rows(upper: Floats, rows: Floats) -> Floats:
    """The triangular factor of `upper` stacked on `rows`. QR squares no condition number."""
    return lapack.dtpqrt(0, min(len(upper), 48), upper, rows)[0] if len(rows) else upper


def _upper_cholesky(covariance: Floats, noise: Floats) -> Floats:
    """More noise is the last resort, for a covariance that rounding has made indefinite."""
    for boost in 10.0 ** np.arange(12):
        upper, failed = lapack.dpotrf(covariance + np.diag(boost * noise))
        if not failed:
            return upper
    raise np.linalg.LinAlgError("the readings' covariance is not positive definite")

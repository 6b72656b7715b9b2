"""The criteria by the names that users type."""

from nextpoint.criteria import alphabet, fisher_traces
from nextpoint.criteria.entropy import ENTROPY
from nextpoint.criteria.fisher_log_det import FISHER_LOG_DET
from nextpoint.criteria.information import INFORMATION

CRITERIA = {
    "information": INFORMATION,
    "entropy": ENTROPY,
    "mean_variance": alphabet.MEAN_VARIANCE,
    "max_variance": alphabet.MAX_VARIANCE,
    "a_optimal": alphabet.A_OPTIMAL,
    "d_optimal": alphabet.D_OPTIMAL,
    "e_optimal": alphabet.E_OPTIMAL,
    "posterior_precision": alphabet.POSTERIOR_PRECISION,
    "fisher_trace": fisher_traces.FISHER_TRACE,
    "fisher_scaled": fisher_traces.FISHER_SCALED,
    "fisher_adversarial": fisher_traces.FISHER_ADVERSARIAL,
    "fisher_log_det": FISHER_LOG_DET,
}

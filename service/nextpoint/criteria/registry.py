"""The criteria by the names that users type."""

from nextpoint.criteria.fisher_log_det import FISHER_LOG_DET
from nextpoint.criteria.information import INFORMATION

CRITERIA = {"information": INFORMATION, "fisher_log_det": FISHER_LOG_DET}
NOT_YET = (
    *("entropy", "mean_variance", "max_variance", "a_optimal", "d_optimal", "e_optimal"),
    *("posterior_precision", "fisher_trace", "fisher_scaled", "fisher_adversarial"),
)

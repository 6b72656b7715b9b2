"""The searches by the names that users type."""

from nextpoint.search.auto import AUTO
from nextpoint.search.exchange import EXCHANGE
from nextpoint.search.sgd import SGD

SEARCHES = {"auto": AUTO, "sgd": SGD, "exchange": EXCHANGE}
NOT_YET = ("ace", "muller", "amzal", "gillespie_boys", "insh")

"""The searches by the names that users type."""

from nextpoint.search import ace, amzal, gillespie_boys, insh, muller, sgd
from nextpoint.search.auto import AUTO
from nextpoint.search.charted import charted
from nextpoint.search.exchange import EXCHANGE

SEARCHES = {
    "auto": AUTO,
    "sgd": charted(sgd.run, sgd.USES, needs_coordinates=True),
    "exchange": EXCHANGE,
    "ace": charted(ace.run, ace.USES),
    "muller": charted(muller.run, muller.USES),
    "amzal": charted(amzal.run, amzal.USES),
    "gillespie_boys": charted(gillespie_boys.run, gillespie_boys.USES),
    "insh": charted(insh.run, insh.USES),
}

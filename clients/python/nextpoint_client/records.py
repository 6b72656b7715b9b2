"""The calls that copy, check and retire an experiment's record."""

from nextpoint_client.views import ExperimentView


class RecordCalls(ExperimentView):
    pass

"""The calls that follow slow work and changes."""

from nextpoint_client.views import ExperimentView


class OperationCalls(ExperimentView):
    pass

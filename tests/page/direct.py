"""The service with no network."""

from nextpoint_client import Client
from nextpoint_client.v1 import views_pb2 as views


class Direct:
    """Calls the handlers in this process, where a test can reach the studio."""

    def __init__(self, service):
        self.service, self.client = service, Client(self)
        self.studio = service.handlers[views.GetPlotsRequest].__self__.studio

    def call(self, request):
        return self.service.handlers[type(request)](request)

    def plots(self, experiment, kind, **others):
        return self.call(
            views.GetPlotsRequest(
                experiment_id=experiment.id, kinds=[f"PLOT_KIND_{kind}"], drawn=True, **others
            )
        )

    def table(self, experiment, kind, **others):
        kind = f"TABLE_KIND_{kind}"
        return self.call(views.GetTableRequest(experiment_id=experiment.id, kind=kind, **others))

    def draws(self, experiment, count=4096):
        return self.call(views.GetDrawsRequest(experiment_id=experiment.id, count=count))

    def report(self, experiment):
        return self.call(views.GetReportRequest(experiment_id=experiment.id)).html

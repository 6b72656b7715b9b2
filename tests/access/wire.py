"""Calls a server by gRPC or HTTP with no help from the client, and says what came back."""

import http.client
import json
import ssl
import struct
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import grpc
from google.protobuf import json_format

from nextpoint_client.route import Route
from nextpoint_client.services import CONVERSE, METHODS
from nextpoint_client.v1.session_pb2 import ConverseRequest, ConverseResponse

PATIENCE = 300


class Wire:
    def __init__(self, server, ca=None, certificate=None):
        self.address, self.page = server.address, urlsplit(server.page)
        self.ca, self.certificate = ca, certificate

    @contextmanager
    def response(self, verb, path, body=None, headers=None, token=None):
        place = {"host": "127.0.0.1", "port": self.page.port, "timeout": PATIENCE}
        if self.ca:
            context = ssl.create_default_context(cafile=self.ca)
            context.verify_flags |= ssl.VERIFY_X509_STRICT
            if self.certificate:
                context.load_cert_chain(self.certificate)
            connection = http.client.HTTPSConnection(**place, context=context)
        else:
            connection = http.client.HTTPConnection(**place)
        bearer = {"Authorization": f"Bearer {token}"} if token else {}
        with closing(connection):
            connection.request(verb, path, body, bearer | (headers or {}))
            with connection.getresponse() as response:
                yield response

    def fetch(self, path, verb="GET", **others):
        with self.response(verb, path, **others) as response:
            return response.status, response.read()

    def post(self, name, body, headers=None, token=None):
        """The status and the JSON of a call of the experiment service."""
        status, reply = self.fetch(
            f"/nextpoint.v1.ExperimentService/{name}",
            "POST",
            body=json.dumps(body) if isinstance(body, dict) else body,
            headers={"Content-Type": "application/json"} | (headers or {}),
            token=token,
        )
        return status, json.loads(reply)

    def http(self, request, token=None):
        """Yields each reply, and then the name of the status."""
        method, body = METHODS[type(request)], json_format.MessageToJson(request).encode()
        if not method.is_stream:
            headers = {"Content-Type": "application/json"}
            status, reply = self.fetch(method.path, "POST", body=body, headers=headers, token=token)
            if status == 200:
                yield json_format.Parse(reply, method.response())
            yield "OK" if status == 200 else json.loads(reply)["code"].upper()
            return
        framed = struct.pack(">BI", 0, len(body)) + body
        headers = {"Content-Type": "application/connect+json"}
        with self.response("POST", method.path, framed, headers, token) as response:
            while True:
                is_last, size = struct.unpack(">BI", response.read(5))
                frame = json.loads(response.read(size))
                if is_last:
                    break
                yield json_format.ParseDict(frame, method.response())
        yield frame.get("error", {"code": "ok"})["code"].upper()

    def grpc(self, request, token=None, payload=None):
        """Yields each reply, and then the name of the status."""
        method = METHODS[type(request)]
        route = Route(self.address, token or "", self.ca or "", self.certificate or "")
        with route.open_channel() as channel:
            call = channel.unary_stream(method.path, None, method.response.FromString)
            try:
                payload = payload or request.SerializeToString()
                yield from call(payload, PATIENCE, route.metadata)
            except grpc.RpcError as failure:
                yield failure.code().name
            else:
                yield "OK"

    def session(self, request, token=None):
        """As `grpc`, but carried by the stream for quick calls."""
        method = METHODS[type(request)]
        carried = ConverseRequest(method=method.path, request=request.SerializeToString())
        route = Route(self.address, token or "", self.ca or "", self.certificate or "")
        with route.open_channel() as channel:
            call = channel.stream_stream(CONVERSE.path, None, ConverseResponse.FromString)
            try:
                for reply in call(iter([carried.SerializeToString()]), PATIENCE, route.metadata):
                    yield method.response.FromString(reply.response)
            except grpc.RpcError as failure:
                yield failure.code().name
            else:
                yield "OK"


def outcome(replies):
    """The status, or OK as soon as there is a reply."""
    with closing(replies):
        first = next(replies)
    return first if isinstance(first, str) else "OK"

"""A client made from the generated modules alone."""

import queue

import grpc
from hartley.v1 import ingest_pb2, service_pb2, service_pb2_grpc, stream_pb2

TIMEOUT = 60


class Api:
    def __init__(self, address):
        self.channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])
        self.stub = service_pb2_grpc.HartleyServiceStub(self.channel)

    def __getattr__(self, name):
        request = getattr(service_pb2, f"{name}Request")
        return lambda **fields: getattr(self.stub, name)(request(**fields), timeout=TIMEOUT)

    def ingest(self):
        return Ingest(self.stub)

    def exchange(self, name, requests):
        request = getattr(service_pb2, f"{name}Request")
        return getattr(self.stub, name)((request(**each) for each in requests), timeout=TIMEOUT)

    def rows(self, stream, **fields):
        return [r.rows for r in self.Read(stream=stream, **fields) if r.HasField("rows")]

    def samples(self, stream, **fields):
        return b"".join(rows.samples for rows in self.rows(stream, **fields))

    def results(self, stream, **fields):
        return windows_of(self.Subscribe(stream=stream, stop_when_caught_up=True, **fields))


def windows_of(replies):
    """(stream, measure id, start, values) for each window."""
    return [
        (
            b.stream,
            b.measure_id,
            b.first_offset + k * b.hop,
            b.values[k * b.channels : (k + 1) * b.channels],
        )
        for reply in replies
        for b in reply.results
        for k in range(b.windows)
    ]


class Ingest:
    def __init__(self, stub):
        self.requests = queue.Queue()
        self.replies = stub.Ingest(iter(self.requests.get, None), timeout=TIMEOUT)
        self.opened, self.acks, self.closed = {}, {}, {}

    def send(self, **fields):
        self.requests.put(ingest_pb2.IngestRequest(**fields))

    def chunk(self, handle, first, samples, **fields):
        self.send(
            chunks=[dict(handle=handle, first_offset=first, samples=bytes(samples), **fields)]
        )

    def take(self, reply):
        self.opened.update((opened.handle, opened) for opened in reply.opened)
        self.acks.update((ack.handle, ack) for ack in reply.acks)
        self.closed.update((closed.handle, closed.error) for closed in reply.closed)

    def until(self, condition):
        while not condition():
            self.take(next(self.replies))

    def open(self, handle, stream, **fields):
        for known in (self.opened, self.acks, self.closed):
            known.pop(handle, None)
        self.send(opens=[dict(handle=handle, stream=stream, **fields)])
        self.until(lambda: handle in self.opened or handle in self.closed)
        return self.opened.get(handle)

    def reached(self, handle, offset, field="durable"):
        self.until(
            lambda: handle in self.closed or getattr(self.acks.get(handle), field, -1) >= offset
        )
        assert handle not in self.closed, self.closed[handle].message

    def error(self, handle):
        self.until(lambda: handle in self.closed)
        code = stream_pb2.ErrorCode.Name(self.closed[handle].code)
        return f"{code.removeprefix('ERROR_CODE_')}: {self.closed[handle].message}"

    def finish(self):
        self.requests.put(None)
        for reply in self.replies:
            self.take(reply)

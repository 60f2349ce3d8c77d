"""Stands between a node and an etcd member, and can keep back the node's guarded writes."""

import concurrent.futures
import threading

import grpc
from aetcd import rpc

from tests.support.clusters import NO_HTTP_PROXY

TXN = "/etcdserverpb.KV/Txn"


class Relay(grpc.GenericRpcHandler):
    def __init__(self, member):
        self._channel = grpc.insecure_channel(member.address, [NO_HTTP_PROXY])
        self._threads = concurrent.futures.ThreadPoolExecutor(16)
        self._server = grpc.server(self._threads, [self])
        self.address = f"127.0.0.1:{self._server.add_insecure_port('127.0.0.1:0')}"
        self._trap = None
        self.is_cut = False
        self.caught = None
        self.has_timed_out = False

    def catch(self, key_part, lose_reply=False):
        """Catch the next write to such a key. Keep it back and disconnect, or lose its reply."""
        self._trap = (key_part, lose_reply)

    def deliver_late(self):
        """Gives whether the write that was kept back has passed its guard."""
        return rpc.TxnResponse.FromString(self._pass_on(TXN, self.caught)).succeeded

    def service(self, details):
        return grpc.unary_unary_rpc_method_handler(
            lambda request, context: self._relay(details.method, request, context)
        )

    def _relay(self, method, request, context):
        if self._trap and method == TXN:
            key_part, lose_reply = self._trap
            writes = rpc.TxnRequest.FromString(request).success
            if any(key_part in write.request_put.key for write in writes):
                self._trap, self.caught, self.is_cut = None, request, not lose_reply
                if lose_reply:
                    self._pass_on(method, request)
                context.add_callback(lambda: setattr(self, "has_timed_out", True))
                return _say_nothing(context)
        if self.is_cut:
            return _say_nothing(context)
        try:
            return self._pass_on(method, request)
        except grpc.RpcError as error:
            return context.abort(error.code(), error.details())

    def _pass_on(self, method, request):
        return self._channel.unary_unary(method)(request, timeout=20)

    def __enter__(self):
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()
        self._channel.close()
        self._threads.shutdown()


def _say_nothing(context):
    has_ended = threading.Event()
    if context.add_callback(has_ended.set):
        has_ended.wait(20)
    context.abort(grpc.StatusCode.UNAVAILABLE, "etcdserver: request timed out")

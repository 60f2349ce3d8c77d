"""etcd as its clients meet it, behind gRPC's channel interface.

The store is linearizable. Around it are the things that etcd really does: a request that timed out
may be applied later, a member or the quorum may be gone, the quota may be used up, and someone else
may compact.
"""

import bisect
import math

import grpc
from aetcd.rpc import rpc_pb2 as rpc

MEMBERS = ("etcd-0:2379", "etcd-1:2379", "etcd-2:2379")

_MOST_OPERATIONS = 128
_MOST_REQUEST_BYTES = 3 << 19
_Code = grpc.StatusCode


def _error(code, details):
    return grpc.aio.AioRpcError(code, grpc.aio.Metadata(), grpc.aio.Metadata(), details)


class Store:
    """Each public method is the gRPC method of that name."""

    def __init__(self, world):
        self._world = world
        self.values = {}
        self.revision = 1
        self.compacted = 0
        self.full_until = 0.0
        self._keys = []
        self._versions = {}
        self._lease_ends = {}
        self._leased = {}

    def txn(self, request):
        for branch in (request.success, request.failure):
            puts = [one.request_put.key for one in branch if one.HasField("request_put")]
            if len(branch) > _MOST_OPERATIONS or len(set(puts)) < len(puts):
                raise AssertionError("etcd would refuse this transaction")
            if puts:
                self._require_room()
        succeeded = all(map(self._is_met, request.compare))
        responses = []
        for operation in request.success if succeeded else request.failure:
            kind = operation.WhichOneof("request").removeprefix("request_")
            result = getattr(self, kind)(getattr(operation, f"request_{kind}"))
            responses.append({f"response_{kind}": result})
        return {"succeeded": succeeded, "responses": responses}

    def range(self, request):
        assert not request.revision, "no history is simulated"
        keys = self._find(request)
        shown = () if request.count_only else keys[: request.limit or None]
        values = self.values
        pairs = [{"key": key, "value": b"" if request.keys_only else values[key]} for key in shown]
        return {"kvs": pairs, "count": len(keys), "header": {"revision": self.revision}}

    def put(self, request):
        self._require_room()
        key = request.key
        if request.lease:
            if self._lease_ends[request.lease] <= self._world.now:
                raise _error(_Code.NOT_FOUND, "etcdserver: requested lease not found")
            self._leased[key] = self._lease_ends[request.lease]
        if key not in self.values:
            bisect.insort(self._keys, key)
        self.values[key], self._versions[key] = request.value, self._versions.get(key, 0) + 1
        self.revision += 1
        return {}

    def delete_range(self, request):
        for key in (keys := self._find(request)):
            self._delete(key)
        return {"deleted": len(keys)}

    def lease_grant(self, request):
        for key in [key for key, end in self._leased.items() if end <= self._world.now]:
            self._delete(key)
        lease = len(self._lease_ends) + 1
        self._lease_ends[lease] = self._world.now + max(2, request.TTL)
        return {"ID": lease, "TTL": request.TTL}

    def compact(self, request):
        if request.revision <= self.compacted:
            message = "etcdserver: mvcc: required revision has been compacted"
            raise _error(_Code.OUT_OF_RANGE, message)
        if request.revision > self.revision:
            message = "etcdserver: mvcc: required revision is a future revision"
            raise _error(_Code.OUT_OF_RANGE, message)
        self.compacted = request.revision
        return {}

    def _require_room(self):
        if self._world.now < self.full_until:
            raise _error(_Code.RESOURCE_EXHAUSTED, "etcdserver: mvcc: database space exceeded")

    def _is_met(self, compare):
        assert compare.result == rpc.Compare.EQUAL
        if compare.target == rpc.Compare.VERSION:
            return self._versions.get(compare.key, 0) == compare.version
        assert compare.target == rpc.Compare.VALUE
        return self.values.get(compare.key) == compare.value

    def _find(self, request):
        if not request.range_end:
            return [request.key] if request.key in self.values else []
        keys, end = self._keys, request.range_end
        last = len(keys) if end == b"\0" else bisect.bisect_left(keys, end)
        return keys[bisect.bisect_left(keys, request.key) : last]

    def _delete(self, key):
        self._keys.remove(key)
        del self.values[key], self._versions[key]
        self._leased.pop(key, None)
        self.revision += 1


_METHODS = {
    "Txn": (Store.txn, rpc.TxnResponse),
    "Range": (Store.range, rpc.RangeResponse),
    "Put": (Store.put, rpc.PutResponse),
    "DeleteRange": (Store.delete_range, rpc.DeleteRangeResponse),
    "LeaseGrant": (Store.lease_grant, rpc.LeaseGrantResponse),
    "Compact": (Store.compact, rpc.CompactionResponse),
    "Status": (lambda store, request: {"leader": 1}, rpc.StatusResponse),
}


class SimulatedEtcd:
    def __init__(self, world, network):
        self.world = world
        self.network = network
        self.store = Store(world)
        self.down_until = dict.fromkeys(MEMBERS, 0.0)
        self.no_quorum_until = 0.0
        self.unreachable_until = {}
        """By process. Its clients may still reach it."""

    def channel(self, address, options=None):
        return _Channel(self, address)

    async def call(self, member, method, request, timeout):
        world, network, process = self.world, self.network, self.world.current
        assert request.ByteSize() <= _MOST_REQUEST_BYTES
        future = process.create_future()
        timeout_error = _Code.DEADLINE_EXCEEDED, "Deadline Exceeded"
        timer = process.call_later(timeout or math.inf, _fail, future, *timeout_error)
        arrival = max(world.now, self.unreachable_until.get(process, 0)) + network.hop()
        if network.strikes("etcd request late"):
            arrival += network.delay()
        if not process.is_dead and not network.strikes("etcd request lost"):
            network.deliver(arrival, self._serve, member, method, request, future)
        try:
            return await future
        finally:
            timer.cancel()

    def _serve(self, member, method, request, future):
        world, network = self.world, self.network
        if world.now < self.down_until[member]:
            self._answer(future, _fail, _Code.UNAVAILABLE, "failed to connect to all addresses")
        elif world.now < self.no_quorum_until and world.chance(0.7):
            self._answer(future, _fail, _Code.UNAVAILABLE, "etcdserver: no leader")
        elif world.now < self.no_quorum_until or network.strikes("etcd timed out"):
            self._answer(future, _fail, _Code.UNAVAILABLE, "etcdserver: request timed out")
            if world.chance(0.5):
                world.faults["etcd timed out, and applied it later"] += 1
                when = max(world.now, self.no_quorum_until) + world.between(0.001, 2)
                network.deliver(when, self._apply, member, method, request, None)
        else:
            self._apply(member, method, request, future)

    def _apply(self, member, method, request, future):
        handler, response_type = _METHODS[method]
        try:
            response = response_type(**handler(self.store, request))
        except grpc.aio.AioRpcError as error:
            self._answer(future, _fail, error.code(), error.details())
        else:
            response.header.member_id = MEMBERS.index(member) + 1
            self._answer(future, _succeed, response)

    def _answer(self, future, settle, *outcome):
        if future is not None and not self.network.strikes("etcd response lost"):
            process = future.get_loop()
            start = max(self.world.now, self.unreachable_until.get(process, 0))
            process.call_in_world_at(start + self.network.hop(), settle, future, *outcome)


def _succeed(future, response):
    if not future.done():
        future.set_result(response)


def _fail(future, code, details):
    if not future.done():
        future.set_exception(_error(code, details))


class _Channel:
    def __init__(self, etcd, member):
        self._etcd = etcd
        self._member = member

    def unary_unary(self, path, **codecs):
        def call(request, timeout=None, metadata=None):
            return self._etcd.call(self._member, path.rpartition("/")[2], request, timeout)

        return call

    def stream_stream(self, path, **codecs):
        return None  # The cluster uses no stream.

    unary_stream = stream_stream

    async def close(self):
        pass

"""Connections that fail as TCP's do: what arrives is in order, but it may be late or cut short.

So a command is duplicated as it is in life. Its client gives up on a silent connection and sends it
again on a new one, and the first copy arrives before that, long after it, or never.
"""

import asyncio
import io

_LONGEST_DELAY_SECONDS = 6


class Network:
    def __init__(self, world, latency):
        self.world = world
        self.listeners = {}
        """By host: the process, and what makes its protocols."""
        self.rates = {}
        """How likely each fault is to strike a message."""
        self.quiet_at = 0.0
        """When all that is on its way will have arrived."""
        self._latency = latency

    def connect(self, process, protocol, host):
        server, make_protocol = self.listeners[host]
        near, far = _End(self, process, protocol), _End(self, server, None)
        near.peer, far.peer = far, near
        near.send(far.accept, make_protocol)
        return near

    def knock(self, address, timeout):
        """`socket.create_connection`, for a node that asks whether its leader has ended."""
        server, _ = self.listeners[address[0]]
        if max(server.cut_off_until, self.world.current.cut_off_until) > self.world.now:
            raise TimeoutError
        if server.is_dead:
            raise ConnectionRefusedError
        return io.BytesIO()

    def strikes(self, fault):
        if hit := self.world.chance(self.rates.get(fault)):
            self.world.fault(fault)
        return hit

    def hop(self):
        return self._latency * (0.5 + self.world.random.random())

    def delay(self):
        return self.world.between(0.02, _LONGEST_DELAY_SECONDS)

    def for_a_while(self):
        """Gives the time at which a fault ends."""
        until = self.world.now + self.world.between(0.1, _LONGEST_DELAY_SECONDS)
        self.quiet_at = max(self.quiet_at, until)
        return until

    def cut_off(self, process):
        process.cut_off_until = max(process.cut_off_until, self.for_a_while())
        self.world.note(f"{process.name} is cut off until {process.cut_off_until:.3f}")

    def deliver(self, when, callback, *args):
        if when > self.world.now + 2 * self._latency:  # Or it is ordinary traffic.
            self.quiet_at = max(self.quiet_at, when)
        self.world.outside.call_in_world_at(when, callback, *args)


class _End(asyncio.Transport):
    peer: "_End"

    def __init__(self, network, process, protocol):
        super().__init__({"peername": "a simulated client"})
        self._network = network
        self._process = process
        self._protocol = protocol
        self._is_servers = protocol is None
        self._last_arrival = 0.0
        self._is_closed = self._is_severed = self._has_sent_eof = False
        process.on_death.append(self._hang_up)

    def write(self, data):
        network, world = self._network, self._network.world
        if self._process.is_dead or self._is_closed or self._is_severed:
            return
        world.digest.update(data)
        if network.strikes("message lost"):
            self._is_severed = True
        elif network.strikes("connection reset"):
            if world.chance(0.5):
                self.send(self.peer.receive, data)
            self._hang_up()
            self.peer._hang_up()
        elif network.strikes("message late"):
            self.send(self.peer.receive, data, delay=network.delay())
        elif self._is_servers and network.strikes("link slowed and then went dark"):
            self.send(self.peer.receive, data, delay=world.between(0.02, 0.3))
            network.deliver(self._last_arrival, network.cut_off, self.peer._process)
        else:
            self.send(self.peer.receive, data)

    def send(self, action, *args, delay=0.0):
        network = self._network
        if not self._is_severed:
            start = max(
                network.world.now, self._process.cut_off_until, self.peer._process.cut_off_until
            )
            arrival = start + delay + network.hop()
            self._last_arrival = max(self._last_arrival, arrival)
            network.deliver(self._last_arrival, self.peer._arrive, action, args)

    def accept(self, make_protocol):
        self._protocol = make_protocol()
        self._protocol.connection_made(self)

    def receive(self, data):
        if not self._is_closed:
            if self.peer._is_closed and not self.peer._process.is_dead:
                self._network.world.faults["message from an abandoned connection"] += 1
            self._protocol.data_received(data)

    def receive_eof(self):
        if not self._is_closed and not self._protocol.eof_received():
            self.close()

    def can_write_eof(self):
        return True

    def write_eof(self):
        self._hang_up()

    def is_closing(self):
        return self._is_closed

    def close(self):
        if not self._is_closed:
            self._is_closed = True
            self._hang_up()
            self._process.call_soon(self._protocol.connection_lost, None)

    abort = close

    def _hang_up(self):
        if not self._has_sent_eof:
            self._has_sent_eof = True
            self.send(self.peer.receive_eof)
            self._is_severed = True

    def _arrive(self, action, args):
        if self._process.is_dead:
            self._hang_up()
        else:
            self._process.call_soon(action, *args)

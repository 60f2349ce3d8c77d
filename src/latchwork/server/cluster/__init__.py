"""Several servers as one service. Consensus is etcd's.

The state is a log of row batches in etcd. Its `head` key names the leader, the term and the last
position. Every write that a leader makes is one transaction that replaces the head, on condition
that the head is still exactly the one which that leader wrote last. A takeover is the same write
with the next term. So a deposed leader can commit nothing, however late its request arrives, and
since no reply leaves before such a write has succeeded, it can answer nothing either.

Safety rests on that guard alone. Clocks only decide when a standby tries to take over.
"""

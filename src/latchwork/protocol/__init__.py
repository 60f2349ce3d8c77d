"""What clients and backends say to each other: commands, replies, ids and the wire's frames."""

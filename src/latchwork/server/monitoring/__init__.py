"""What the server tells of itself: metrics, health, and its nodes for `latchwork status`."""

"""What every primitive needs and none should repeat: drivers, retries, waiting and leases."""

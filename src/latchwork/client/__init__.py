"""The client, and what every primitive needs of it: drivers, resending, waiting and leases."""

"""What locks, semaphores and elections share: acquiring a hold, and handing it over."""

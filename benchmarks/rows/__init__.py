"""Each module here is a group of rows. A module whose name starts with `_` is not one."""

"""The Redis backend. All state changes are made by the Lua twins of the kernels."""

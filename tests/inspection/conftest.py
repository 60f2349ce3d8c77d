from tests.kernels.conftest import lua

__all__ = ["lua"]

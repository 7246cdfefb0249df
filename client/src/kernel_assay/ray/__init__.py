"""A service on a Ray cluster, for as long as the job runs. It needs the extra `ray`."""

from ._service import Service, start

__all__ = ["Service", "start"]

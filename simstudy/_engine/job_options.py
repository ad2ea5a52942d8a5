"""The keywords for dask-jobqueue: ours, under the site's from Dask's config, under the user's."""

import shlex
import sys
from typing import Any

import dask
from distributed.security import Security

from simstudy._engine.run_key import dask_config_decides, new_key, security_of

_FORMER_NAMES = {"worker_extra_args": "extra", "job_script_prologue": "env_extra", "job_extra_directives": "job_extra"}
_LOCAL_HTTP = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]  # a worker serves HTTP even without a dashboard


class JobOptions:
    def __init__(self, target: Any, given: dict[str, Any]) -> None:
        self._given = given
        self.job_class = given.get("job_cls") or getattr(target, "job_cls", None) or object
        self._section = given.get("config_name") or getattr(self.job_class, "config_name", None)
        self.key = new_key() if self._needs_key() else None

    def setting(self, name: str) -> Any:
        """Return the value that dask-jobqueue would use. It reads the site's only for keywords that are left out."""
        value = self._given.get(name)
        if value is None:
            value = self._sites(name)
        if not value and name in _FORMER_NAMES:
            return self.setting(_FORMER_NAMES[name])
        return value

    def keywords(self) -> dict[str, Any]:
        keywords = {"python": shlex.quote(sys.executable), "silence_logs": "critical", **self._given}
        keywords.setdefault("processes", keywords.get("cores"))
        keywords["scheduler_options"] = self._scheduler_options()
        keywords["worker_extra_args"] = [*_LOCAL_HTTP, *(self.setting("worker_extra_args") or [])]
        if self.key:
            keywords["security"] = security_of(self.key, _WithheldFromJobs)
        elif keywords.get("security") is False:  # dask-jobqueue takes anything but None for TLS
            keywords["security"] = None
        if dask.config.get("distributed.comm.require-encryption"):  # the scheduler would not start otherwise
            keywords.setdefault("protocol", "tls://")
        return keywords

    def _sites(self, name: str) -> Any:
        return dask.config.get(f"jobqueue.{self._section}.{name.replace('_', '-')}", None)

    def _scheduler_options(self) -> dict[str, Any]:
        users = self._given.get("scheduler_options") or {}
        sites = {name.replace("-", "_"): value for name, value in (self._sites("scheduler_options") or {}).items()}
        if users.keys() & {"host", "interface"} or self._given.get("interface"):  # Dask refuses to have both
            sites = {name: value for name, value in sites.items() if name not in ("host", "interface")}
        if self._given.get("protocol") or self._given.get("security") is not None:
            sites = {name: value for name, value in sites.items() if name not in ("protocol", "security")}
        return {"dashboard_address": "127.0.0.1:8787", **sites, **users}

    def _needs_key(self) -> bool:
        if (security := self._given.get("security")) is not None:
            return security is True
        scheduler = self._scheduler_options()
        if scheduler.get("security"):
            return False
        return not dask_config_decides(scheduler.get("protocol") or self._given.get("protocol"))


class _WithheldFromJobs(Security):
    """Keeps dask-jobqueue from writing the workers' key to a folder that they would have to share."""

    def get_tls_config_for_role(self, role: str) -> dict[str, Any]:
        return {} if role == "worker" else super().get_tls_config_for_role(role)

"""A worker that runs nothing, a coordinator that follows a script, and a link that can stall."""

import contextlib
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from wire import MESSAGES

NO_PROXY = [("grpc.enable_http_proxy", 0)]


def evidence_for(job):
    """A candidate's first word says what is found, and its second is its speed-up."""
    word, *speedup = job.pair.candidate.split()
    if word in ("inconclusive", "task_defect"):
        return {"halt": {"outcome": f"OUTCOME_{word.upper()}", "stage": "STAGE_TASK"}}
    check = {"id": "CMP-01", "status": "STATUS_PASS", "probes_counted": 5}
    evidence = {"device": "cpu", "seed": job.settings.seed, "checks": [check]}
    if word == "wrong":
        finding = {"severity": "SEVERITY_FAIL", "kind": "KIND_VALUE", "message": "it is off"}
        evidence["checks"].append({"id": "EXC-01", "status": "STATUS_FAIL", "findings": [finding]})
    elif word == "decoy":
        finding = {"severity": "SEVERITY_FAIL", "kind": "KIND_DECOY", "message": "it only copies"}
        evidence["checks"].append({"id": "RUN-02", "status": "STATUS_FAIL", "findings": [finding]})
    elif word == "unmeasured":
        evidence["timing_error"] = True
    elif speedup and job.settings.time:
        times = {"candidate": {"mean": 0.002 / float(speedup[0])}, "reference": {"mean": 0.002}}
        evidence["timing"] = {"speedup": float(speedup[0]), **times}
    return evidence


class FakeWorker:
    """Works only when it is told to, so a test knows which verdicts there are."""

    def __init__(self, address, certificate=None, token=None):
        self.address, self.certificate = address, certificate
        self.metadata = [("authorization", f"Bearer {token}")] if token else []

    def judge(self, count):
        """Leases so many jobs, reports them last first, and returns them."""
        with self._open() as channel:
            jobs = []
            while len(jobs) < count:
                answer = self._call(channel, "Lease", worker="fake", abilities={"name": "cpu"})
                jobs += [answer.job] if answer.HasField("job") else []
            for job in reversed(jobs):
                self._call(channel, "Report", lease=job.lease, verdict=evidence_for(job))
        return jobs

    def _open(self):
        options = [*NO_PROXY, ("grpc.max_receive_message_length", 16 << 20)]
        options.append(("grpc.use_local_subchannel_pool", 1))
        if self.certificate is None:
            return grpc.insecure_channel(self.address, options)
        trust = grpc.ssl_channel_credentials(self.certificate.read_bytes())
        return grpc.secure_channel(self.address, trust, options)

    def _call(self, channel, method, **fields):
        request = MESSAGES[f"{method}Request"](**fields).SerializeToString()
        call = channel.unary_unary(f"/assay.v1.WorkerService/{method}")
        return MESSAGES[f"{method}Response"].FromString(call(request, 60, self.metadata))


class ScriptedCoordinator:
    """Each keyword is a method: given its requests and context, it yields dicts or bytes."""

    def __init__(self, **methods):
        handlers = {name: self._handler(name, script) for name, script in methods.items()}
        service = grpc.method_handlers_generic_handler("assay.v1.AuditService", handlers)
        self.server = grpc.server(ThreadPoolExecutor(80), [service])
        self.address = f"127.0.0.1:{self.server.add_insecure_port('127.0.0.1:0')}"
        self.server.start()

    @staticmethod
    def _handler(name, script):
        def encode(answer):
            if isinstance(answer, bytes):
                return answer
            return MESSAGES[f"{name}Response"](**answer).SerializeToString()

        return grpc.stream_stream_rpc_method_handler(
            lambda requests, context: iter(script(list(requests), context)),
            MESSAGES[f"{name}Request"].FromString,
            encode,
        )

    def close(self):
        self.server.stop(None).wait()


class StallingLink:
    """Relays TCP. The first connection to send `marker` gets no more answers, and its later bytes
    arrive only with `deliver`."""

    def __init__(self, target, marker, deliver):
        host, port = target.rsplit(":", 1)
        self.target, self.marker, self.deliver = (host, int(port)), marker, deliver
        self.stalled = threading.Event()
        self.victim = None
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near = self.listener.accept()[0]
                threading.Thread(target=self._serve, args=[near], daemon=True).start()

    def _serve(self, near):
        with near, contextlib.suppress(OSError), socket.create_connection(self.target) as far:
            threading.Thread(target=self._send, args=[near, far], daemon=True).start()
            try:
                while data := far.recv(1 << 16):
                    if near is not self.victim:
                        near.sendall(data)
            finally:
                near.shutdown(socket.SHUT_RDWR)

    def _send(self, near, far):
        tail = b""
        with contextlib.suppress(OSError):
            while data := near.recv(1 << 16):
                if self.victim is None and self.marker in tail + data:
                    self.victim = near
                    self.stalled.set()
                tail = (tail + data)[-len(self.marker) :]
                if self.deliver or near is not self.victim:
                    far.sendall(data)
            far.shutdown(socket.SHUT_WR)

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

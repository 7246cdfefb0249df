"""A stored verdict answers for the same pair, seen by a user and by a worker that is not ours."""

import grpc
import pytest
from google.protobuf import descriptor_pool, message_factory
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

from harness import task, wait_for
from service import RIGHT

ENVIRONMENT = {"build": "one"}
FINDING = {"severity": "SEVERITY_FAIL", "kind": "KIND_VALUE", "probe": {"name": "CMP-01/negated"}}
CHECK = {"id": "CMP-01", "status": "STATUS_FAIL", "probes_counted": 1, "findings": [FINDING]}


@pytest.fixture
def call(service):
    with grpc.insecure_channel(service.address, [("grpc.enable_http_proxy", 0)]) as channel:
        pool = descriptor_pool.DescriptorPool(ProtoReflectionDescriptorDatabase(channel))
        methods = pool.FindServiceByName("assay.v1.WorkerService").methods_by_name

        def call(name, **fields):
            request = message_factory.GetMessageClass(methods[name].input_type)(**fields)
            answer = channel.unary_unary(f"/assay.v1.WorkerService/{name}")
            response = message_factory.GetMessageClass(methods[name].output_type)
            return response.FromString(answer(request.SerializeToString()))

        yield call


def test_a_reused_verdict_is_counted_and_replays_with_the_seed_that_found_it(service, call):
    def lease():
        return call("Lease", worker="fake", abilities={"name": "cpu"}, environment=ENVIRONMENT).job

    first = service.submit({"a": (task(), RIGHT)})
    job = lease()
    evidence = {"device": "cpu", "environment": ENVIRONMENT, "checks": [CHECK]}
    call("Report", lease=job.lease, verdict=evidence)

    same = {str(n): (task(), RIGHT) for n in range(120)}
    second = service.submit(same | {"edited": (task(), RIGHT + "\n")})
    assert wait_for(lambda: lease().pair.id) == "edited"
    service.run("cancel", second)
    *reused, _ = service.results(second)[1]
    assert {(v["outcome"], v["reused_from"], int(v["seed"])) for v in reused} == {
        ("fail", first, job.settings.seed)
    }
    assert service.metrics()["assay_reused_total"] == 120

    service.start("replay", second, "7", "--server", service.address, "--output", "-")
    [replay] = wait_for(lambda: [one for one in [lease()] if one.lease])
    assert replay.settings.replay.probe == "CMP-01/negated"
    assert replay.settings.seed == job.settings.seed

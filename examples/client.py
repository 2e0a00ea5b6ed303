"""Submits an experiment over gRPC and polls for its result.

python -m grpc_tools.protoc -I proto --python_out=. --grpc_python_out=. proto/discern/v1/*.proto
PYTHONPATH=. python examples/client.py client.access
"""

import json
import sys
import time
import uuid
from pathlib import Path

import grpc
from discern.v1 import experiment_service_pb2 as requests
from discern.v1.experiment_service_pb2_grpc import ExperimentServiceStub
from discern.v1.resources_pb2 import STATE_QUEUED, STATE_RUNNING, STATE_SUCCEEDED

SPEC = {"differential": {"cipher": "speck32/64", "rounds": 4}, "training": {"samples": 100_000}}


def open_channel(access: dict[str, str]) -> grpc.Channel:
    options: list[tuple[str, int | str]] = [("grpc.enable_http_proxy", 0)]
    # Only a server on loopback has no certificate.
    if not access.get("certificate"):
        return grpc.insecure_channel(access["address"], options)
    # The server's self-signed certificate is issued for this name, whatever the server's address.
    options.append(("grpc.ssl_target_name_override", "discern"))
    return grpc.secure_channel(access["address"], grpc.ssl_channel_credentials(access["certificate"].encode()), options)


def main() -> None:
    access = json.loads(Path(sys.argv[1]).read_text())
    service = ExperimentServiceStub(open_channel(access))
    metadata = [("authorization", f"Bearer {access['token']}")]

    request = requests.CreateExperimentRequest(experiment={"spec": SPEC}, request_id=str(uuid.uuid4()))
    experiment = service.CreateExperiment(request, metadata=metadata)
    while experiment.state in (STATE_QUEUED, STATE_RUNNING):
        time.sleep(1)
        experiment = service.GetExperiment(requests.GetExperimentRequest(name=experiment.name), metadata=metadata)
    if experiment.state != STATE_SUCCEEDED:
        sys.exit(experiment.error or "The experiment was cancelled.")
    print(experiment.result.summary)


if __name__ == "__main__":
    main()

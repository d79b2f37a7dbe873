"""Puts the fleet into the API server. No controller runs, so pods are made here, status and all."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from benchmarks.scale.fleet import GPUS_A_POD, NAMESPACES, Fleet, Job, Pod
from gpuwarden.api.model import Json
from gpuwarden.api.times import format_time
from gpuwarden.kube import resources
from gpuwarden.kube.client import KubeApi
from gpuwarden.kube.resources import NODES, PODS, Resource
from gpuwarden.sandbox.nodes import Node

JOBS = Resource("batch/v1", "Job", "jobs")
_ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")
_CONDITIONS = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady")
_IMAGE = "example/trainer:2.4.1"
# More cores than stopping an idle Job would free on its node, so that the waiting goes on.
_WAITING_CORES = range(160, 180)

T = TypeVar("T")


def create_fleet(api: KubeApi, fleet: Fleet, started: float) -> None:
    for name in (f"{kind}-{number}" for kind in ("team", "web") for number in range(NAMESPACES)):
        api.create(resources.NAMESPACES.path(), {"metadata": {"name": name}})
        api.create(_ACCOUNTS.path(name), {"metadata": {"name": "default"}})
    _each(fleet.nodes, lambda name: api.create(NODES.path(), Node(name).manifest(10250)))
    _each(fleet.jobs, lambda job: _create_job(api, job, started))


def create_bystanders(api: KubeApi, fleet: Fleet, started: float) -> None:
    _each(fleet.bystanders, lambda pod: _create_pod(api, pod, {}, _pod_spec(0), _running(started)))


def create_backlog(api: KubeApi, fleet: Fleet, started: float) -> None:
    """The Jobs that wait, and a completed pod for each running one."""

    def complete(job: Job) -> None:
        made = api.get(JOBS.path(job.namespace, job.name))
        for rank, pod in enumerate(job.pods):
            # On a node, a sweep could see it before it has ended, and give its Job a fresh wait.
            earlier = pod._replace(name=f"{pod.name}-done", node="")
            _create_pod(api, earlier, _metadata(made, rank), _pod_spec(pod.gpus), _done(started))

    def queue(numbered: tuple[int, Job]) -> None:
        number, job = numbered
        spec = _pod_spec(GPUS_A_POD, _WAITING_CORES[number % len(_WAITING_CORES)])
        made = api.create(JOBS.path(job.namespace), _job(job, spec))
        for rank, pod in enumerate(job.pods):
            _create_pod(api, pod, _metadata(made, rank), spec, _unschedulable(started))

    _each(fleet.jobs, complete)
    _each(enumerate(fleet.waiting_jobs), queue)


def _each(items: Iterable[T], create: Callable[[T], object]) -> None:
    with ThreadPoolExecutor(4) as pool:
        for _ in pool.map(create, items):
            pass


def _create_job(api: KubeApi, job: Job, started: float) -> None:
    made = api.create(JOBS.path(job.namespace), _job(job, _pod_spec(GPUS_A_POD)))
    for rank, pod in enumerate(job.pods):
        for each in (pod, pod.companion):
            _create_pod(api, each, _metadata(made, rank), _pod_spec(each.gpus), _running(started))


def _job(job: Job, pod_spec: Json) -> Json:
    size = dict.fromkeys(("completions", "parallelism"), len(job.pods))
    spec = {**size, "completionMode": "Indexed", "template": {"spec": pod_spec}}
    return {"metadata": {"name": job.name}, "spec": spec}


def _metadata(job: Json, rank: int) -> Json:
    owner = {"apiVersion": JOBS.api_version, "kind": JOBS.kind, "controller": True}
    owner |= {key: job["metadata"][key] for key in ("name", "uid")}
    index = {"batch.kubernetes.io/job-completion-index": str(rank)}
    labels = job["spec"]["template"]["metadata"]["labels"] | index
    return {"labels": labels, "ownerReferences": [owner]}


def _pod_spec(gpus: int, cores: int = 16) -> Json:
    limits = {"cpu": str(cores), "memory": "128Gi", **({"nvidia.com/gpu": gpus} if gpus else {})}
    container = {
        "name": "main",
        "image": _IMAGE,
        "command": ["torchrun", "train.py", "--config", "/etc/run/config.yaml"],
        "env": [{"name": f"SETTING_{number}", "value": "some value"} for number in range(12)],
        "resources": {"limits": limits},
    }
    return {"restartPolicy": "Never", "containers": [container]}


def _create_pod(api: KubeApi, pod: Pod, metadata: Json, spec: Json, status: Json) -> None:
    body = {"metadata": {**metadata, "name": pod.name}, "spec": {**spec, "nodeName": pod.node}}
    api.create(PODS.path(pod.namespace), body)
    api.patch(PODS.path(pod.namespace, pod.name, "status"), {"status": status})


def _running(since: float) -> Json:
    at = format_time(since)
    return {
        "phase": "Running",
        "startTime": at,
        "conditions": [
            {"type": c, "status": "True", "lastTransitionTime": at} for c in _CONDITIONS
        ],
        "containerStatuses": [_container(True, running={"startedAt": at})],
    }


def _done(ended: float) -> Json:
    began = format_time(ended - 3600)
    end = {"exitCode": 0, "startedAt": began, "finishedAt": format_time(ended)}
    return {
        "phase": "Succeeded",
        "startTime": began,
        "containerStatuses": [_container(False, terminated=end)],
    }


def _unschedulable(since: float) -> Json:
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    condition |= {"message": "Insufficient nvidia.com/gpu."}
    return {"conditions": [{**condition, "lastTransitionTime": format_time(since)}]}


def _container(ready: bool, **state: Json) -> Json:
    image = {"image": _IMAGE, "imageID": ""}
    return {"name": "main", **image, "ready": ready, "restartCount": 0, "state": state}

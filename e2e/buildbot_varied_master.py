"""The master.cfg of test_varied_lab.py: builders that are set up in unusual ways."""

import os
import subprocess

from buildbot.plugins import schedulers, steps, util, worker
from buildbot.worker.latent import AbstractLatentWorker
from twisted.internet import defer

HOME = os.environ["LAB_HOME"]
WEB_PORT = os.environ["LAB_WEB_PORT"]
WORKER_PORT = os.environ["LAB_WORKER_PORT"]

checkout = steps.Git(name="checkout", repourl=f"{HOME}/project")
test = steps.ShellCommand(name="test", command="cc -o halve halve.c && lit -v .")


class OnDemand(AbstractLatentWorker):
    """A latent worker that is a process on this machine."""

    process = None

    def start_instance(self, build):
        command = ["buildbot-worker", "start", "--nodaemon", f"{HOME}/{self.name}"]
        self.process = subprocess.Popen(command)
        return defer.succeed(True)

    def stop_instance(self, fast=False):
        if self.process:
            self.process.kill()
            self.process.wait()
        return defer.succeed(None)


def failing(name, case, **more):
    summary = f"FAILED t.py::{case} - KeyError\\n=== 1 failed in 0.1s ===\\n"
    return steps.ShellCommand(name=name, command=f"printf '{summary}'; false", **more)


def builder(name, work, workers=("box",)):
    factory = util.BuildFactory(work)
    return util.BuilderConfig(name=name, workernames=list(workers), factory=factory)


def trigger(virtual_name):
    return steps.Trigger(
        name=f"start {virtual_name}",
        schedulerNames=["children"],
        waitForFinish=True,
        set_properties={"virtual_builder_name": virtual_name},
    )


only_if_strict = util.Interpolate(
    "test %(prop:virtual_builder_name)s = lax || (cc -o halve halve.c && lit -v .)"
)
hold = steps.ShellCommand(
    name="hold", command=f"while [ -e {HOME}/hold ]; do sleep 0.2; done"
)
product = {"product_branch": "next", "product_revision": "c0ffee1"}

builders = [
    builder(
        "tolerant",
        [checkout, failing("extra", "test_extra", flunkOnFailure=False), test],
    ),
    builder("parent", [checkout, trigger("lax"), trigger("strict")]),
    builder("runner", [checkout, steps.ShellCommand(command=only_if_strict)]),
    builder(
        "gate",
        [failing("tests", "test_old"), failing("tests-without-change", "test_old")],
    ),
    builder("scripted", [checkout, steps.SetProperties(properties=product)]),
    builder("held", [hold]),
    builder("elastic", [steps.ShellCommand(command="true")], ["cloud"]),
]
if not os.path.exists(f"{HOME}/drop-plain"):
    builders.append(builder("plain", [checkout, test]))

BuildmasterConfig = {
    "buildbotNetUsageData": None,
    "buildbotURL": f"http://127.0.0.1:{WEB_PORT}/",
    "protocols": {"pb": {"port": f"tcp:{WORKER_PORT}:interface=127.0.0.1"}},
    "www": {
        "port": f"tcp:{WEB_PORT}:interface=127.0.0.1",
        "avatar_methods": [],
        "change_hook_dialects": {"base": True},
    },
    "workers": [
        worker.Worker("box", "unused"),
        OnDemand("cloud", "unused", build_wait_timeout=0),
    ],
    "builders": builders,
    "schedulers": [
        schedulers.ForceScheduler(name="blue", builderNames=[b.name for b in builders]),
        schedulers.Triggerable(name="children", builderNames=["runner"]),
    ],
}

"""The master.cfg of test_buildbot.py: it builds e2e/project from a git repository."""

import os

from buildbot.plugins import schedulers, steps, util, worker

HOME = os.environ["LAB_HOME"]
WEB_PORT = os.environ["LAB_WEB_PORT"]

check = util.BuildFactory(
    [
        steps.Git(name="checkout", repourl=f"{HOME}/project"),
        steps.ShellCommand(name="configure", command="echo -DSHAPE=round"),
        steps.ShellCommand(name="build", command="cc -o halve halve.c"),
        steps.ShellCommand(name="test", command="lit -v ."),
    ]
)
# Runs until the test lets it go, so that builds finish out of order.
wait = util.BuildFactory(
    [steps.ShellCommand(command=f"while [ -e {HOME}/hold ]; do sleep 0.2; done")]
)

BuildmasterConfig = {
    "buildbotNetUsageData": None,
    "buildbotURL": f"http://127.0.0.1:{WEB_PORT}/",
    "protocols": {
        "pb": {"port": f"tcp:{os.environ['LAB_WORKER_PORT']}:interface=127.0.0.1"}
    },
    "www": {
        "port": f"tcp:{WEB_PORT}:interface=127.0.0.1",
        "avatar_methods": [],
        "change_hook_dialects": {"base": True},
        "logfileName": "http.log",
    },
    "workers": [worker.Worker("box", "unused")],
    "builders": [
        util.BuilderConfig(
            name="linux", workernames=["box"], factory=check, tags=["x86-gadget"]
        ),
        util.BuilderConfig(name="slow", workernames=["box"], factory=wait),
    ],
    "schedulers": [
        schedulers.SingleBranchScheduler(
            name="main", branch="main", builderNames=["linux", "slow"]
        )
    ],
}

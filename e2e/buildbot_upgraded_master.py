"""The master.cfg of test_further_logs.py: workers with packages of their own."""

import os

from buildbot.plugins import schedulers, steps, util, worker

HOME = os.environ["LAB_HOME"]
WEB_PORT = os.environ["LAB_WEB_PORT"]
WORKER_PORT = os.environ["LAB_WORKER_PORT"]

# Each worker's packages are in a folder of the lab's, which the tests fill.
environment = {
    "PYTHONPATH": util.Interpolate(f"{HOME}/%(prop:workername)s/site-packages"),
    "PYTHONDONTWRITEBYTECODE": "1",
}
work = util.BuildFactory(
    [
        steps.Git(name="checkout", repourl=f"{HOME}/project"),
        steps.ShellCommand(name="packages", command="pip freeze", env=environment),
        steps.ShellCommand(name="test", command="pytest -v", env=environment),
    ]
)


def in_turn(builder, workers, request):
    """Gives the builder's builds to its workers in turn."""
    builder.turns = getattr(builder, "turns", -1) + 1
    return sorted(workers, key=lambda each: each.worker.name)[builder.turns % 2]


BuildmasterConfig = {
    "buildbotNetUsageData": None,
    "buildbotURL": f"http://127.0.0.1:{WEB_PORT}/",
    "protocols": {"pb": {"port": f"tcp:{WORKER_PORT}:interface=127.0.0.1"}},
    "www": {
        "port": f"tcp:{WEB_PORT}:interface=127.0.0.1",
        "avatar_methods": [],
        "change_hook_dialects": {"base": True},
    },
    "workers": [worker.Worker(name, "unused") for name in ("box", "crate")],
    "builders": [
        util.BuilderConfig(name="solo", workernames=["box"], factory=work),
        util.BuilderConfig(
            name="pair", workernames=["box", "crate"], factory=work, nextWorker=in_turn
        ),
    ],
    "schedulers": [
        schedulers.ForceScheduler(name="blue", builderNames=["solo", "pair"])
    ],
}
